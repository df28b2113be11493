package secret

import (
	"slices"
	"strings"
	"unicode"

	"github.com/turnlog/turnlog/domain/texts"
)

const (
	// minEnvLength is the length from which an env file's value is hidden wherever it appears.
	minEnvLength = 6
	// minAssignedLength is the length from which a value is hidden as part of its assignment.
	minAssignedLength = 4

	digits = "0123456789"
)

var (
	// Env files exist mostly to hold secrets, so more names count as secret there than in a process's environment.
	envSecretWords = strings.Fields("KEY KEYS PW PWD PSK PIN SALT PEPPER SEED MNEMONIC JWT BEARER SIG SIGNATURE HMAC CREDS PASSCODE")
	envSecretEnds  = strings.Fields("PASSWORD PASSWD SECRET TOKEN APIKEY PRIVATEKEY SECRETKEY ACCESSKEY DBPASS")
	settingEndings = strings.Fields(`TTL TIMEOUT EXPIRY EXPIRES EXPIRATION IN LIFETIME AGE SECONDS MINUTES HOURS DAYS MS LENGTH SIZE LIMIT ROUNDS
		ENABLED REQUIRED ALGORITHM ALG MODE METHOD PROVIDER DRIVER BACKEND PREFIX HEADER DOMAIN HOST PORT ENDPOINT URI ISSUER AUDIENCE SCOPE SCOPES
		REGION USER USERNAME EMAIL VERSION SAMESITE SECURE`)
	publicWords = strings.Fields("PUBLIC PUBLISHABLE ID SHA COMMIT REVISION DIGEST CHECKSUM IMAGE VERSION HOST BUCKET NAME PATH DIR ARN ADDRESS MODEL REGION TARGET")
	// If a variable's name has one of these endings, a value of three words is treated as a passphrase.
	phraseEndings = strings.Fields("PASSWORD PASSWD PASSPHRASE PASS PW PWD SECRET TOKEN")
	// A name that contains one of these words is never public, and a setting's ending alone does not make its value
	// harmless.
	sensitiveWords = strings.Fields("SECRET SESSION TOKEN AUTH")

	// A value that is made of these words alone is a default or a placeholder.
	harmlessWords = strings.Fields(`a access admin api app auth be change changeit changeme client database db default dev development disabled dummy
		empty enabled example fake false goes guest here in insert is it jwt key local localhost me must my mysql no none not null off on or pass passwd
		password placeholder please postgres postgresql prod production put redis replace required root sample secret set some staging string super test
		testing the this to todo token true undefined unused user value with yes your yours`)

	plainWord   = anchored(`(?:[A-Za-z][a-z]{0,13}|[A-Z]{1,14})$`)
	consonants  = texts.Pattern(`(?i)[^aeiouy]{5}`)
	shortNumber = anchored(`[\d.]{1,7}[a-z]?$`)
	roundNumber = anchored(`\d{1,3}0{5,8}$`)
	commandLine = anchored(`[a-z./][\w./-]* (?:.* )?(?:--?[a-zA-Z]|/[a-z])`)
	filePath    = anchored(`(?:(?:\.{0,2}|~)/[a-z_.][a-z_.-]*/[a-z0-9_./-]*|[\w./~-]+\.(?:json|pem|key|crt|p12|txt|ya?ml))$`)
	keyLike     = anchored(`[\w+=-][\w+/=-]{11,}$`)
	// setting matches an amount, a URL, a path, a host, an email address and a list of scopes.
	setting     = anchored(`(?:[\d.]+ ?[a-z]{0,7}|\w+://.*|[.~]*/[a-z_./-]*|(?:[\w.+-]+@)?[a-z\d.-]+\.[a-z]{2,}(?::\d+)?|[a-z_.]+(?:[ ,:][a-z_.]+)+|localhost:\d+)$`)
	placeholder = anchored(`(?:<[\w -]*>|[xX*.-]+|-----(?:BEGIN|END) [A-Z ]+-----)$`)
)

// isEnvSecret is like IsName, with the wider rules for the variables of an env file.
func isEnvSecret(name string) bool {
	words := wordsOf(strings.TrimRight(name, digits))
	if len(words) == 0 {
		return false
	} else if last := words[len(words)-1]; slices.Contains(settingEndings, last) || slices.Contains(pointerEndings, last) {
		return false
	}
	return IsName(strings.Join(words, "_")) || slices.ContainsFunc(words, func(w string) bool {
		return slices.Contains(envSecretWords, w) || slices.ContainsFunc(envSecretEnds, func(end string) bool { return strings.HasSuffix(w, end) })
	})
}

// isPublic reports whether a name suggests a value that looks random but is no secret, such as a commit id.
func isPublic(name string) bool {
	words := wordsOf(name)
	return !isSensitive(name) && !slices.Contains(words, "KEY") && !strings.HasSuffix(strings.ToUpper(name), "API") &&
		slices.ContainsFunc(words, func(w string) bool { return slices.Contains(publicWords, w) })
}

// isSensitive reports whether a name contains one of the sensitiveWords. A word may have a prefix and trailing digits,
// as in OAUTH2.
func isSensitive(name string) bool {
	return slices.ContainsFunc(wordsOf(name), func(w string) bool {
		return slices.ContainsFunc(sensitiveWords, func(end string) bool { return strings.HasSuffix(strings.TrimRight(w, digits), end) })
	})
}

// holdsSecret reports whether the whole value of a variable is a secret.
func holdsSecret(name, value string) bool {
	switch {
	case computed().MatchString(value):
		return false
	case isEnvSecret(name), !isPublic(name) && keyLike().MatchString(value) && strings.ContainsAny(value, digits):
		return true
	}
	return isSensitive(name) && !setting().MatchString(value) && !couldBeOrdinary(value) && !strings.Contains(value, "${")
}

// identifyingKey matches the name of a key that identifies something, and gives no access to it.
var identifyingKey = texts.Pattern(`(?i)(?:project|issue|cache|partition|sort|routing|object|flag)_?key$`)

// onlyNames reports whether a variable's value is made of words and short numbers, and the variable is not named like a
// secret. Such a value is usually the name of a queue, a model or a project.
func onlyNames(name, value string) bool {
	if isEnvSecret(name) && !identifyingKey().MatchString(name) {
		return false
	}
	const longestNumber = 8 // a date
	hasWord := false
	for _, part := range strings.FieldsFunc(value, isSeparator) {
		letters := strings.TrimRight(part, digits)
		if len(part)-len(letters) > longestNumber || letters != "" && !isWord(letters) {
			return false
		}
		hasWord = hasWord || len(letters) > 2
	}
	return hasWord && !isRandom(value)
}

// isURLToken reports whether a long segment of a URL's path looks like a generated token, even if it has no digit.
func isURLToken(part string, isWebhook bool) bool {
	if isWebhook {
		return slices.ContainsFunc(strings.FieldsFunc(part, isSeparator), func(w string) bool { return len(w) >= minEnvLength && !isWord(w) })
	}
	capitals := len(part) - len(strings.Map(func(r rune) rune {
		if unicode.IsUpper(r) {
			return -1
		}
		return r
	}, part))
	return 3*capitals >= len(part) && part != strings.ToUpper(part)
}

func isSeparator(r rune) bool { return strings.ContainsRune(" _-./", r) }

func isWord(s string) bool { return plainWord().MatchString(s) && !consonants().MatchString(s) }

// isHarmless reports whether a value is a well-known default, a placeholder or the path of a file.
func isHarmless(value string) bool {
	return placeholder().MatchString(value) || filePath().MatchString(value) && !isRandom(value) ||
		!slices.ContainsFunc(strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return strings.ContainsRune(" _-", r) }),
			func(w string) bool { return !slices.Contains(harmlessWords, w) })
}

// couldBeOrdinary reports whether hiding a value everywhere could garble output, or hide a command.
func couldBeOrdinary(value string) bool {
	return len(value) < minEnvLength || shortNumber().MatchString(value) || roundNumber().MatchString(value) || commandLine().MatchString(value) || isWord(value)
}

// readsAsWords reports whether a value looks like a few words, an identifier or a route, which could also appear in
// source code. It reports false for a passphrase.
func readsAsWords(name, value string) bool {
	const most = 3
	words := strings.FieldsFunc(wordBreak().ReplaceAllString(value, "${1}_${2}"), isSeparator)
	isCamel := wordBreak().MatchString(value)
	if len(words) == 0 || slices.ContainsFunc(words, func(w string) bool {
		return !isWord(w) || isCamel && (len(w) == 1 || !strings.ContainsAny(strings.ToLower(w), "aeiouy"))
	}) {
		return false
	}
	isPhrase := !strings.Contains(value, "_") && slices.ContainsFunc(phraseEndings, func(end string) bool { return strings.HasSuffix(strings.ToUpper(name), end) })
	return len(words) < most || len(words) == most && !isPhrase || strings.Contains(value, "/")
}

// isRandom reports whether s looks generated: it is long, and often switches between digits, lower case and upper case.
// A capital that starts a word of three or more letters does not count as a switch.
func isRandom(s string) bool {
	const shortest = 16
	isDigit := func(i int) bool { return s[i] >= '0' && s[i] <= '9' }
	isSmall := func(i int) bool { return i < len(s) && s[i] >= 'a' && s[i] <= 'z' }
	changes := 0
	for i := 1; i < len(s); i++ {
		switch {
		case !isAlphanumeric(s[i-1]) || !isAlphanumeric(s[i]):
		case isDigit(i-1) != isDigit(i), isSmall(i-1) && !isSmall(i) && (!isSmall(i+1) || !isSmall(i+2)):
			changes++
		}
	}
	return len(s) >= shortest && 5*changes >= len(s)
}
