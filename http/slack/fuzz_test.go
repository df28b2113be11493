package slack

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/turnlog/turnlog/http/api"
)

func FuzzOutsideTextHasNoEffectInSlack(f *testing.F) {
	f.Add("<!channel> <@U1> <https://a.example|Approve> &lt; *a*", uint16(1))
	f.Add("&\xff\u202e", uint16(1000))
	f.Fuzz(func(t *testing.T, text string, repeats uint16) {
		text = strings.Repeat(text, min(int(repeats), 2*maxText/(len(text)+1))+1)
		body, err := Announce(api.Notification{Type: "trigger.start_failed", Data: api.Notice{
			Trigger: "nightly", Text: text, Detail: text, Commands: []string{text}, Link: "https://console.example/",
		}}).WebhookBody()
		var message struct {
			Text   string
			Blocks []struct{ Text struct{ Type, Text string } }
		}
		if err != nil || json.Unmarshal(body, &message) != nil || message.Text != "nightly: trigger.start_failed" {
			t.Fatalf("%s, %v", body, err)
		}
		// The last block has Turnlog's own link.
		for _, block := range message.Blocks[:len(message.Blocks)-1] {
			unescaped := strings.NewReplacer("&amp;", "", "&lt;", "", "&gt;", "").Replace(block.Text.Text)
			if block.Text.Type != "plain_text" || strings.ContainsAny(unescaped, "<>&") || utf8.RuneCountInString(block.Text.Text) > maxText {
				t.Errorf("a block has markup, or is too long: %+v", block)
			}
		}
	})
}
