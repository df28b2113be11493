package pricing

// defaultPrices are the vendors' standard prices for short prompts, as of 2027-01-03. docs/how-to/cost.md gives their sources.
var defaultPrices = Prices{
	"claude-fable-5-2":  listed(8, 0.2, 10, 40),
	"claude-fable-5":    listed(10, 1, 12.5, 50),
	"claude-opus-5-5":   listed(4, 0.2, 5, 20),
	"claude-opus-5":     listed(5, 0.5, 6.25, 25),
	"claude-opus-4-8":   listed(5, 0.5, 6.25, 25),
	"claude-opus-4-7":   listed(5, 0.5, 6.25, 25),
	"claude-opus-4-6":   listed(5, 0.5, 6.25, 25),
	"claude-opus-4-5":   listed(5, 0.5, 6.25, 25),
	"claude-sonnet-5-5": listed(2, 0.1, 2.5, 10),
	"claude-sonnet-5":   listed(2, 0.2, 2.5, 10),
	"claude-sonnet-4-6": listed(3, 0.3, 3.75, 15),
	"claude-sonnet-4-5": listed(3, 0.3, 3.75, 15),
	"claude-haiku-5-5":  listed(0.1, 0.01, 0.125, 0.5),
	"claude-haiku-4-5":  listed(1, 0.1, 1.25, 5),

	"gpt-6.3-astra": listed(8, 0.4, 10, 40),
	"gpt-6.2-astra": listed(8, 0.4, 10, 40),
	"gpt-6.2-sol":   listed(2, 0.1, 2.5, 10),
	"gpt-6.1-sol":   listed(2, 0.1, 2.5, 10),
	"gpt-6.1-terra": listed(1, 0.05, 1.25, 5),
	"gpt-6-astra":   listed(10, 1, 12.5, 50),
	"gpt-6-sol":     listed(2, 0.2, 2.5, 10),
	"gpt-6-luna":    listed(0.1, 0.01, 0.125, 0.5),
	"gpt-5.6-sol":   listed(4, 0.4, 5, 20),
	"gpt-5.6-terra": listed(2, 0.2, 2.5, 12),
	"gpt-5.6-luna":  listed(0.2, 0.02, 0.25, 1.2),
	"gpt-5.5":       listed(5, 0.5, 5, 30),
	"gpt-5.4":       listed(2.5, 0.25, 2.5, 15),
	"gpt-5.4-mini":  listed(0.75, 0.075, 0.75, 4.5),
	"gpt-5.3-codex": listed(1.75, 0.175, 1.75, 14),
	"gpt-5":         listed(1.25, 0.125, 1.25, 10),
	"gpt-5-mini":    listed(0.25, 0.025, 0.25, 2),

	"gemini-3.8-flash":                   listed(1.5, 0.15, 1.5, 7.5),
	"gemini-3.7-flash":                   listed(1.5, 0.15, 1.5, 7.5),
	"gemini-3.5-flash":                   listed(1.5, 0.15, 1.5, 9),
	"gemini-3.5-flash-lite":              listed(0.3, 0.03, 0.3, 2.5),
	"gemini-3.1-pro-preview":             listed(2, 0.2, 2, 12),
	"gemini-3.1-pro-preview-customtools": listed(2, 0.2, 2, 12),
	"gemini-3.1-flash-lite":              listed(0.25, 0.025, 0.25, 1.5),
	"gemini-3-pro-preview":               listed(2, 0.2, 2, 12),
	"gemini-3-flash-preview":             listed(0.5, 0.05, 0.5, 3),
	"gemini-2.5-pro":                     listed(1.25, 0.125, 1.25, 10),
	"gemini-2.5-flash":                   listed(0.3, 0.03, 0.3, 2.5),
	"gemini-2.5-flash-lite":              listed(0.1, 0.01, 0.1, 0.4),
}

// listed returns a Price from rates in dollars per million tokens.
func listed(input, cached, cacheWrite, output float64) Price {
	return Price{&input, &cached, &cacheWrite, &output}
}
