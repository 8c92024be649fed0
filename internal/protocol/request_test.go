package protocol

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestUnknownFieldsAreNamedAndTheRestIsRead(t *testing.T) {
	request, unknown, err := decodeRequest[EndingsRequest]([]byte(`{"stauts":["failed"],"limit":3,"after":{"sq":1,"life":2},"Kind":1}`))
	if want := []string{"Kind", "after.sq", "stauts"}; err != nil || !slices.Equal(unknown, want) {
		t.Errorf("got %q and %v, want %q", unknown, err, want)
	}
	if request.Limit != 3 || request.After.Life != 2 {
		t.Errorf("the request is %+v", request)
	}
	for reply, want := range map[string]string{
		`{}`:      `{"unknown_fields":["x"]}`,
		`{"a":1}`: `{"unknown_fields":["x"],"a":1}`,
		`"text"`:  `"text"`,
	} {
		if got := withUnknownFields([]byte(reply), []string{"x"}); string(got) != want {
			t.Errorf("%s becomes %s", reply, got)
		}
	}
}

func TestARequestTakesTimesAsPeopleTypeThem(t *testing.T) {
	request, _, err := decodeRequest[ListRequest]([]byte(`{"since":"7d","until":"2026-03-01T14:30:00.25+01:00","silent_since":null}`))
	if err != nil || time.Since(request.Since).Round(time.Hour) != 7*24*time.Hour || !request.SilentSince.IsZero() {
		t.Errorf("got %+v and %v", request, err)
	}
	if want := time.Date(2026, 3, 1, 13, 30, 0, 250e6, time.UTC); !request.Until.Equal(want) {
		t.Errorf("until is %v, want %v", request.Until, want)
	}
}

func TestABadRequestIsExplainedInTheTermsOfJSON(t *testing.T) {
	for payload, want := range map[string]string{
		`{"status":"failed"}`:  `"status" must be a list, of which each item is a string`,
		`{"a":1,"limit":1.5}`:  `"limit" must be a whole number`,
		`{"after":{"seq":-1}}`: `"after.seq" must be a whole number that is not negative`,
		`{"labels":["a=1"]}`:   `"labels" must be an object`,
		`{"wait":"yes"}`:       `"wait" must be true or false`,
		`{"since":"soon"}`:     `"since" must be a duration ago`,
		`[]`:                   `it must be a JSON object`,
		`{"limit":`:            `it is not JSON`,
	} {
		_, _, err := decodeRequest[EndingsRequest]([]byte(payload))
		if !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "Go") {
			t.Errorf("%s gives %v, want %s", payload, err, want)
		}
	}
}
