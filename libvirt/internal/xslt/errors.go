package xslt

import "fmt"

// An abort carries an error out of the recursive compiler and evaluator, as a panic that catch stops.
type abort struct{ err error }

func failf(format string, args ...any) { panic(abort{fmt.Errorf(format, args...)}) }

// unsupportedError names a construct that may be valid, but that only xsltproc runs.
type unsupportedError struct{ construct string }

func (e *unsupportedError) Error() string { return e.construct + " is not built in" }

func unsupportedf(format string, args ...any) {
	panic(abort{&unsupportedError{fmt.Sprintf(format, args...)}})
}

// catch runs work, and returns the error that it aborted with.
func catch(work func()) (err error) {
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case abort:
			err = recovered.err
		default:
			panic(recovered)
		}
	}()
	work()
	return nil
}

func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("line %d of the stylesheet: %w", line, err)
}
