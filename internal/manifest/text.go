package manifest

import (
	"bytes"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const bom = "\ufeff"

// A lineError is a fault in a file's text, outside any object.
type lineError struct {
	line int
	err  error
}

// Files that were joined with cat keep each one's byte order mark.
var tidy = strings.NewReplacer("\r\n"+bom, "\n", "\n"+bom, "\n", "}"+bom, "}", "\r\n", "\n", "\r", "\n")

// toText gives a file as UTF-8 with LF line ends and no byte order marks.
func toText(data []byte) (string, *lineError) {
	if len(data) > MaxFileSize {
		return "", &lineError{0, ErrTooLarge}
	}
	if wide := wideEncoding(data); wide != nil {
		var err error
		if data, err = wide.NewDecoder().Bytes(data); err != nil {
			return "", &lineError{0, err}
		}
	}
	text := strings.TrimLeft(string(data), bom)
	if strings.Contains(text, "\r") || strings.Contains(text, bom) {
		text = tidy.Replace(text)
	}
	if utf8.ValidString(text) {
		return text, nil
	}
	number := 0
	for line := range strings.Lines(text) {
		if number++; !utf8.ValidString(line) {
			return "", &lineError{number, errors.New("the text is neither UTF-8 nor UTF-16; save the file as UTF-8")}
		}
	}
	return text, nil
}

// wideEncoding tells UTF-16 and UTF-32 as YAML does: by the byte order mark, or
// else by the zero bytes around a first character that is ASCII.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 2:
		return nil
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\xfe\xff"), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case starts("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	}
	return nil
}

// documents yields each document that is more than comments, with the number of
// its first line. Parsing them apart, as kubectl does, lets a syntax error in
// one leave the others to be checked.
func documents(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		start, first := -1, 0
		offset, number := 0, 0
		for line := range strings.Lines(text) {
			number++
			skip := markerLength(line)
			if skip > 0 && start >= 0 {
				if !yield(first, text[start:offset]) {
					return
				}
				start = -1
			}
			if start < 0 && !isBlank(line[skip:]) {
				start, first = offset+skip, number
			}
			offset += len(line)
		}
		if start >= 0 {
			yield(first, text[start:])
		}
	}
}

// markerLength is the length of the document marker that starts line, or 0.
func markerLength(line string) int {
	if strings.HasPrefix(line, "%YAML ") {
		return len(line)
	}
	if !strings.HasPrefix(line, "---") && !strings.HasPrefix(line, "...") {
		return 0
	}
	if len(line) == 3 || strings.IndexByte(" \t\n#", line[3]) >= 0 {
		return 3
	}
	return 0
}

func isBlank(line string) bool {
	line = strings.TrimSpace(line)
	return line == "" || line[0] == '#'
}
