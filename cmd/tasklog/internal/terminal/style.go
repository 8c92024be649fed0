package terminal

import "github.com/tasklog-dev/tasklog/internal/textfmt"

// Style is how text looks on a terminal with colours.
type Style string

// The styles are SGR parameters. Their colours are among the 16 that follow the user's theme.
const (
	Plain  Style = ""
	Bold   Style = "1"
	Faint  Style = "2"
	Red    Style = "31"
	Green  Style = "32"
	Yellow Style = "33"
	Cyan   Style = "36"
)

const resetStyle = "\x1b[m"

// Styled cleans text and styles it.
func (p *Printer) Styled(style Style, text string) string { return p.paint(style, textfmt.Clean(text)) }

// paint styles text that is already clean.
func (p *Printer) paint(style Style, text string) string {
	if !p.color || style == Plain || text == "" {
		return text
	}
	return "\x1b[" + string(style) + "m" + text + resetStyle
}

type appearance struct {
	icon  string
	style Style
}

// stateAppearances covers the statuses of tasks and runs, and the states of phases and agents.
// A word that is missing here is shown plain and without an icon.
var stateAppearances = map[string]appearance{
	"pending":   {icon: "○", style: Faint},
	"queued":    {icon: "○", style: Faint},
	"skipped":   {icon: "–", style: Faint},
	"running":   {icon: "●", style: Cyan},
	"waiting":   {icon: "◆", style: Yellow},
	"paused":    {icon: "‖", style: Yellow},
	"completed": {icon: "✓", style: Green},
	"done":      {icon: "✓", style: Green},
	"failed":    {icon: "✗", style: Red},
	"stopped":   {icon: "■", style: Yellow},
	"ended":     {icon: "?", style: Yellow},
	"open":      {style: Cyan},
	"closed":    {style: Faint},
	"lost":      {style: Red},
}

func stateStyle[S ~string](state S) Style { return stateAppearances[string(state)].style }

// styledState returns a status or a state in its colour.
func styledState[S ~string](p *Printer, state S) string {
	return p.Styled(stateStyle(state), string(state))
}

// stateIcon returns the icon of a status or a state, in its colour.
func stateIcon[S ~string](p *Printer, state S) string {
	return p.paint(stateStyle(state), stateAppearances[string(state)].icon)
}
