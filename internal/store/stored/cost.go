package stored

import (
	"math"
	"time"
)

// CostSpan is a stretch of the meter on which an agent adds up what a conversation has cost, in US dollars.
// The spans of different runs may overlap.
type CostSpan struct {
	// Conversation is the session id that the agent had.
	Conversation string `json:"conversation,omitempty"`
	// From is nil if it is not known where the meter stood before.
	From *float64 `json:"from,omitempty"`
	// First and To are the first reading and the last.
	First float64 `json:"first"`
	To    float64 `json:"to"`
	// MeterStart identifies the meter of a reading that the agent saved in a file. It is zero for a span that was
	// seen in a process's output, which instead has in At the time of its last reading, if that is known.
	MeterStart time.Time `json:"meter_start,omitzero"`
	At         time.Time `json:"at,omitzero"`
}

// RoundUSD takes the noise of binary fractions out of a sum.
func RoundUSD(usd float64) float64 {
	const unitsPerDollar = 1e10
	return math.Round(usd*unitsPerDollar) / unitsPerDollar
}
