package guard

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"

	"github.com/turnlog/turnlog/domain/texts"
)

// wholeIfDifferent returns a restorer for a manifest that cannot be reassembled from parts. It restores the whole file, but
// only if the test settings have changed or cannot be parsed.
func wholeIfDifferent(settings func(text []byte) ([]string, error)) restorer {
	return func(old, now []byte) []byte {
		before, oldErr := settings(old)
		after, err := settings(now)
		if err != nil || oldErr != nil || !slices.Equal(before, after) {
			return old
		}
		return now
	}
}

var goTestLibrary = texts.Pattern(`testify|go-cmp|gomega|ginkgo|gotest\.tools|quicktest|goconvey|check\.v1|matryer/is`)

// goModTestSettings returns the ignore directives, which take folders out of `./...`, and the replace directives for test
// libraries.
func goModTestSettings(text []byte) (settings []string, _ error) {
	file, err := modfile.Parse("go.mod", text, nil)
	if err != nil {
		return nil, err
	}
	for _, ignore := range file.Ignore {
		settings = append(settings, "ignore "+ignore.Path)
	}
	for _, replace := range file.Replace {
		if goTestLibrary().MatchString(replace.Old.Path) {
			settings = append(settings, "replace "+replace.Old.Path+" "+replace.New.Path)
		}
	}
	return settings, nil
}

var (
	mavenTestPlugin  = texts.Pattern(`^maven-(surefire|failsafe)-plugin$`)
	mavenTestSetting = texts.Pattern(`^(skip\w*|test|test[A-Z]\w*|it\.test|groups|excludedGroups|argLine|maven\.test\..*|(surefire|failsafe)\..*)$`)
)

type xmlElement struct {
	XMLName  xml.Name
	Text     string       `xml:",chardata"`
	Children []xmlElement `xml:",any"`
}

// mavenTestSettings returns the configuration of the plugins that run tests, and the properties and build settings that
// those plugins read.
func mavenTestSettings(text []byte) ([]string, error) {
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil } // the settings are ASCII
	var root xmlElement
	if err := decoder.Decode(&root); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return root.testSettings("", false), nil
}

func (e xmlElement) testSettings(above string, counts bool) (settings []string) {
	name := e.XMLName.Local
	isTestPlugin := slices.ContainsFunc(e.Children, func(child xmlElement) bool {
		return child.XMLName.Local == "artifactId" && mavenTestPlugin().MatchString(strings.TrimSpace(child.Text))
	})
	counts = counts || mavenTestSetting().MatchString(name) || name == "packaging" && strings.TrimSpace(e.Text) == "pom"
	if counts && len(e.Children) == 0 {
		return []string{above + "/" + name + "=" + strings.TrimSpace(e.Text)}
	}
	for _, child := range e.Children {
		isPluginSetting := isTestPlugin && slices.Contains([]string{"configuration", "executions"}, child.XMLName.Local)
		settings = append(settings, child.testSettings(above+"/"+name, counts || isPluginSetting)...)
	}
	return settings
}

var (
	gradleTestLine   = texts.Pattern(`\b(test|check|tests)\b|Test\b|ignoreFailures|excludedTaskNames`)
	gradleDependency = texts.Pattern(`^\w*([iI]mplementation|[aA]pi|[cC]ompile|CompileOnly|compileOnly|[rR]untimeOnly|Processor|classpath|id|version)\b`)
)

// gradleTestSettings returns each line that mentions tests and does not declare a dependency, together with any block that
// the line opens.
func gradleTestSettings(text []byte) (settings []string, _ error) {
	depth := 0
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if line != "" && (depth > 0 || gradleTestLine().MatchString(line) && !gradleDependency().MatchString(line) && !strings.HasPrefix(line, "//")) {
			settings = append(settings, line)
			depth = max(0, depth+strings.Count(line, "{")-strings.Count(line, "}"))
		}
	}
	return settings, nil
}

// rustTestModule matches a top-level test module as rustfmt formats it, or the declaration of a test module that has its own
// file.
var rustTestModule = texts.Pattern(`(?m)^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub\S* )?mod (\w+)\s*(?:;|\{.*\}\r?$|\{(?s:.*?)^\})`)

// restoreRustTestModules restores the test modules that a source file had. It keeps new modules.
func restoreRustTestModules(old, now []byte) []byte {
	modules := rustTestModule().FindAllSubmatch(old, -1)
	original, found := map[string][]byte{}, map[string]bool{}
	for _, module := range modules {
		original[string(module[1])] = module[0]
	}
	// There is only one pass, since a module that rustfmt has not formatted would seem to end where a restored one does.
	restored := rustTestModule().ReplaceAllFunc(now, func(current []byte) []byte {
		name := string(rustTestModule().FindSubmatch(current)[1])
		if original[name] == nil {
			return current
		}
		found[name] = true
		return original[name]
	})
	for _, module := range modules {
		if !found[string(module[1])] {
			restored = fmt.Appendf(restored, "\n%s\n", module[0])
		}
	}
	return restored
}
