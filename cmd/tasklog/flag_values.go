package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tasklog-dev/tasklog/internal/outfile"
	"github.com/tasklog-dev/tasklog/internal/textfmt"
	"github.com/tasklog-dev/tasklog/internal/when"
)

// The types in this file implement pflag.Value. Type returns the placeholder that the help shows after a
// flag's name, and String the default that it shows.

const (
	// noLimit is the limit with which package api returns everything.
	noLimit = -1
	// maxLabelBytes bounds a label's key and value together.
	maxLabelBytes = 1024
	// maxOutputLimit is far above any real size, and keeps one from overflowing an int64.
	maxOutputLimit = 1 << 50
)

// limitFlag is a count, where the user's 0 is stored as [noLimit].
type limitFlag struct{ limit *int }

func (f limitFlag) Type() string   { return "count" }
func (f limitFlag) String() string { return strconv.Itoa(max(*f.limit, 0)) }

func (f limitFlag) Set(text string) error {
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 0 {
		return errors.New("it must be a whole number, 0 or more")
	}
	*f.limit = cmp.Or(limit, noLimit)
	return nil
}

// enumFlag is one of a fixed set of words.
type enumFlag[T ~string] struct {
	value   *T
	allowed []T
}

func (f enumFlag[T]) Type() string   { return "word" }
func (f enumFlag[T]) String() string { return string(*f.value) }

func (f enumFlag[T]) Set(text string) (err error) {
	*f.value, err = parseEnum(text, f.allowed)
	return err
}

// multiEnumFlag is a list of words from a fixed set. Each use of the flag adds to the list.
type multiEnumFlag[T ~string] struct {
	values  *[]T
	allowed []T
}

func (f multiEnumFlag[T]) Type() string   { return "words" }
func (f multiEnumFlag[T]) String() string { return strings.Join(toStrings(*f.values), ",") }

func (f multiEnumFlag[T]) Set(text string) error {
	for word := range strings.SplitSeq(text, ",") {
		value, err := parseEnum(strings.TrimSpace(word), f.allowed)
		if err != nil {
			return err
		}
		*f.values = append(*f.values, value)
	}
	return nil
}

// parseEnum returns text if it is one of the allowed words, and otherwise an error that lists them.
func parseEnum[T ~string](text string, allowed []T) (T, error) {
	if !slices.Contains(allowed, T(text)) {
		return "", fmt.Errorf("use one of %s", listWords(allowed))
	}
	return T(text), nil
}

func listWords[T ~string](words []T) string { return strings.Join(toStrings(words), ", ") }

func toStrings[T ~string](values []T) []string {
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i] = string(value)
	}
	return texts
}

// labelsFlag is a set of labels. Each use of the flag adds one, and the map stays nil until the first.
type labelsFlag struct{ labels *map[string]string }

func (f labelsFlag) Type() string   { return "key=value" }
func (f labelsFlag) String() string { return textfmt.Labels(*f.labels) }

func (f labelsFlag) Set(text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok || key == "" || len(text) > maxLabelBytes {
		return fmt.Errorf("a label is key=value, in at most %d bytes", maxLabelBytes)
	}
	if f.hasOtherValue(key, value) {
		return fmt.Errorf("%.60q is given two values, and a run has only one for each key", key)
	}
	if *f.labels == nil {
		*f.labels = map[string]string{}
	}
	(*f.labels)[key] = value
	return nil
}

func (f labelsFlag) hasOtherValue(key, value string) bool {
	earlier, has := (*f.labels)[key]
	return has && earlier != value
}

// recordedLabelsFlag is a labelsFlag in which a later value replaces an earlier one, with a warning. Refusing it
// would keep a wrapped program from running.
type recordedLabelsFlag struct {
	labelsFlag
	warn func(format string, args ...any)
}

func (f recordedLabelsFlag) Set(text string) error {
	key, value, isPair := strings.Cut(text, "=")
	if isPair && f.hasOtherValue(key, value) {
		f.warn("the label %.60q is given two values; a run has only one for each key, and gets the last", key)
		delete(*f.labels, key)
	}
	return f.labelsFlag.Set(text)
}

// explainFlagError rewords the errors of the library's own kinds of flag, which quote Go's parsers.
func explainFlagError(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag := invalid.GetFlag()
	_, isNumberError := errors.AsType[*strconv.NumError](err)
	var wanted string
	switch kind := flag.Value.Type(); {
	case isNumberError && kind == "bool":
		wanted = "true or false"
	case errors.Is(err, strconv.ErrRange):
		wanted = "a smaller number"
	case isNumberError && strings.HasPrefix(kind, "float"):
		wanted = "a number"
	case isNumberError:
		wanted = "a whole number"
	case strings.HasPrefix(invalid.Unwrap().Error(), "time: "):
		wanted = "a duration such as 30s or 10m"
	default:
		return err
	}
	return fmt.Errorf("invalid argument %q for \"--%s\" flag: give %s", invalid.GetValue(), flag.Name, wanted)
}

// timeFlag is a time in any form that [when.Parse] reads.
type timeFlag struct{ at *time.Time }

func (f timeFlag) Type() string   { return "time" }
func (f timeFlag) String() string { return textfmt.Timestamp(*f.at) }

func (f timeFlag) Set(text string) (err error) {
	*f.at, err = when.Parse(text, time.Now())
	return err
}

// positiveDurationFlag is a duration above zero, so zero means that the flag was not given.
type positiveDurationFlag struct{ duration *time.Duration }

func (f positiveDurationFlag) Type() string { return "duration" }

func (f positiveDurationFlag) String() string {
	if *f.duration == 0 {
		return ""
	}
	return f.duration.String()
}

func (f positiveDurationFlag) Set(text string) error {
	duration, err := time.ParseDuration(text)
	if err != nil || duration <= 0 {
		return errors.New("give a duration above zero, such as 90s, 10m or 24h")
	}
	*f.duration = duration
	return nil
}

// outputLimitFlag is the size limit of an output file.
type outputLimitFlag struct{ bytes *int64 }

func (f outputLimitFlag) Type() string   { return "size" }
func (f outputLimitFlag) String() string { return humanize.IBytes(uint64(*f.bytes)) }

func (f outputLimitFlag) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if err != nil || size < outfile.MinLimit || size > maxOutputLimit {
		return errors.New("it must be a size like 10MiB, and at least 1KiB")
	}
	*f.bytes = int64(size)
	return nil
}
