package cli

import "time"

// parseWhen reads a time as people type it. With until, a date stands for its last moment.
func parseWhen(text string, now time.Time, until bool) (time.Time, error) {
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	if day, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		if until {
			day = day.AddDate(0, 0, 1).Add(-time.Nanosecond)
		}
		return day, nil
	}
	return time.Parse(time.RFC3339, text)
}
