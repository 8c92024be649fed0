package lich_test

import (
	"testing"

	"github.com/tasklog-dev/tasklog/internal/source/lich"
	"github.com/tasklog-dev/tasklog/internal/source/wire"
)

func TestIsUnderstood(t *testing.T) {
	for message, want := range map[lich.Message]bool{
		{Kind: lich.KindOpened}:                         true,
		{Kind: lich.KindAnnounced}:                      true,
		{Kind: lich.KindReported, Status: "answered"}:   true,
		{Kind: lich.KindReported, Status: "unanswered"}: true,
		{Kind: lich.KindInline, Status: "interrupted"}:  true,
		{Kind: lich.KindInline, Status: "paused"}:       false,
		{Kind: lich.KindReported}:                       false,
	} {
		if got := lich.IsUnderstood(wire.Split([]byte(message.JSON()))); got != want {
			t.Errorf("%+v: got %v", message, got)
		}
	}
}
