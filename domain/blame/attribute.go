package blame

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"
)

// A History is what git has about a file.
type History struct {
	// Top is the top of the file's checkout, and Files are the absolute paths that the file has had in it.
	Top   string
	Files []string
	// Versions lists parents before their children. The last is the file as it is now.
	Versions []Version
	// Elsewhere has what commits on other branches have added to the file.
	Elsewhere []Addition

	table *lineTable
}

// A Content is what one version of the file holds. It belongs to the History that has parsed it. The zero value is empty.
type Content struct{ lines []line }

// Parse returns the Content of a version, and keeps no part of text. All versions share their equal lines, so a long
// history takes little memory.
func (h *History) Parse(text []byte) Content { return Content{h.ownTable().splitBytes(text)} }

// Text returns the lines of a Content, each with a newline at its end.
func (h *History) Text(c Content) string {
	var text strings.Builder
	for _, l := range c.lines {
		text.WriteString(h.table.texts[l])
		text.WriteByte('\n')
	}
	return text.String()
}

func (h *History) ownTable() *lineTable {
	if h.table == nil {
		h.table = newLineTable()
	}
	return h.table
}

// A Version is the file's content in one commit, or in the checkout.
type Version struct {
	// Commit, Message and Committed are zero for the checkout.
	Commit, Message string
	Committed       time.Time
	// Parents are indexes of versions.
	Parents []int
	// Blob is git's id of the Content.
	Blob    string
	Content Content
	// IsCut is true if it has parents that are not known. Its new lines are then credited to nobody.
	IsCut bool
}

// An Addition is the change of one commit.
type Addition struct {
	Message   string
	Committed time.Time
	Hunks     []Hunk
}

// Trailer begins the line by which a commit of Turnlog's names its execution.
const Trailer = "Turnlog-Execution: "

// A credit says which change wrote a line, and which version first had it. The zero value credits nobody.
type credit struct {
	*source
	version int
}

// An attribution is one run of Attribute.
type attribution struct {
	*lineTable
	History
	sources  []*source // oldest first
	versions []*version
	// firstSeen has, by bare text, when a commit first had a line that is credited to nobody.
	firstSeen map[string]time.Time
	// began is when the first change began, and isEarlyLine marks the lines of the versions from before that.
	began       time.Time
	isEarlyLine []bool
	// noCredits is shared by the early versions, whose lines are all nobody's.
	noCredits []credit
	notes     []string
}

type version struct {
	*Version
	index   int
	lines   []line
	credits []credit
	// spent has a bit for each part of a change that this version or an ancestor has taken lines from.
	spent big.Int
	// isEarly is true if it and all its ancestors are older than every change.
	isEarly bool
}

// Attribute says who wrote each line of the last version. The notes say what had to be left out.
func Attribute(h History, works []Contribution) (items []Item, notes []string) {
	a := &attribution{lineTable: h.ownTable(), History: h, firstSeen: map[string]time.Time{}}
	a.addSources(works)
	for _, addition := range h.Elsewhere {
		if !strings.Contains(addition.Message, Trailer) {
			for text := range (&Change{Hunks: addition.Hunks}).marked('+') {
				a.noteSeen(text, addition.Committed)
			}
		}
	}
	for i := range h.Versions {
		a.addVersion(i)
	}
	return a.items(a.versions[len(a.versions)-1]), a.notes
}

func (a *attribution) noteSeen(text string, committed time.Time) {
	if earlier, ok := a.firstSeen[text]; !ok || committed.Before(earlier) {
		a.firstSeen[text] = committed
	}
}

func (a *attribution) addVersion(index int) {
	v := &version{Version: &a.Versions[index], index: index, lines: a.Versions[index].Content.lines}
	a.versions = append(a.versions, v)
	v.isEarly = (len(a.sources) == 0 || isBefore(v.Committed, a.began)) && !slices.ContainsFunc(v.Parents, func(p int) bool { return !a.versions[p].isEarly })
	if v.isEarly {
		a.noteEarly(v)
		return
	}
	v.credits = make([]credit, len(v.lines))
	isNew := a.inherit(v)
	if !v.IsCut && slices.Contains(isNew, true) {
		newStep(a, v, isNew).run()
	}
	for i, l := range v.lines {
		if isNew[i] && v.credits[i].source == nil && a.hasWords(l) {
			a.noteSeen(a.bare(l), v.Committed)
		}
	}
}

// noteEarly notes that a version's lines were there before any change. Nothing else about it matters.
func (a *attribution) noteEarly(v *version) {
	a.noCredits = slices.Grow(a.noCredits, len(v.lines))
	v.credits = a.noCredits[:len(v.lines)]
	a.isEarlyLine = append(a.isEarlyLine, make([]bool, len(a.texts)-len(a.isEarlyLine))...)
	for _, l := range v.lines {
		if !a.isEarlyLine[l] {
			a.isEarlyLine[l] = true
			a.noteSeen(a.bare(l), v.Committed)
		}
	}
}

// inherit gives a version the credits of the lines that it keeps, and reports which lines are certainly new.
// A line that is in doubt against one parent, or is nobody's in one, is nobody's.
func (a *attribution) inherit(v *version) (isNew []bool) {
	isNew = slices.Repeat([]bool{true}, len(v.lines))
	for _, p := range v.Parents {
		parent := a.versions[p]
		v.spent.Or(&v.spent, &parent.spent)
		for i, origin := range a.align(parent.lines, v.lines) {
			switch {
			case origin == added:
				continue
			case origin == unsure || parent.credits[origin].source == nil:
				v.credits[i] = credit{}
			case isNew[i]:
				v.credits[i] = parent.credits[origin]
			}
			isNew[i] = false
		}
	}
	return isNew
}

func (a *attribution) items(v *version) []Item {
	counts := a.counts(v.lines)
	superseded := map[*source]bool{}
	for i, c := range v.credits {
		if l := v.lines[i]; c.source != nil && a.hasWords(l) && counts[l] == 1 && slices.Contains(c.Superseded, a.bare(l)) {
			superseded[c.source] = true
		}
	}
	items := make([]Item, len(v.lines))
	for i, c := range v.credits {
		if c.source != nil {
			items[i] = c.item(superseded[c.source])
			items[i].Commit = a.Versions[c.version].Commit
		}
		items[i].Line = i + 1
	}
	return items
}

// A source is a recorded change, prepared for matching.
type source struct {
	*Change
	work *Contribution
	// parts has its hunks, and then its replacements. firstPart is the number of the first among those of all sources.
	parts     []hunk
	firstPart int
	// isRedacted is true if a line that it adds may not be what the file has.
	isRedacted bool
	// These hold bare texts.
	adds, removes, notNew map[string]bool
}

func (a *attribution) addSources(works []Contribution) {
	var parts int
	for w := range works {
		for c := range works[w].Changes {
			s := &source{Change: &works[w].Changes[c], work: &works[w], firstPart: parts}
			s.adds, s.removes = setOf(s.marked('+')), setOf(s.marked('-'))
			s.notNew = setOf(slices.Values(s.NotNew))
			for _, h := range s.Hunks {
				part := a.parseHunk(h)
				s.parts = append(s.parts, part)
				s.isRedacted = s.isRedacted || slices.ContainsFunc(part.added, a.isRedacted)
			}
			parts += len(s.Hunks) + len(s.Replacements)
			if len(a.sources) == 0 || s.Began.Before(a.began) {
				a.began = s.Began
			}
			a.sources = append(a.sources, s)
		}
	}
	slices.SortStableFunc(a.sources, func(x, y *source) int { return x.Ended.Compare(y.Ended) })
}

func (s *source) item(isSuperseded bool) Item {
	w := s.work
	item := Item{Execution: w.Execution, Turn: s.Turn, Agent: s.Agent, Model: s.Model, Goal: w.Goal, Approvers: s.Approvers, Unverified: w.Unverified, InPlace: w.InPlace}
	if isSuperseded {
		item.Unverified = cmp.Or(w.Unverified, "superseded")
	} else if w.Verified {
		item.Verified, item.Checks = true, w.Checks
	}
	return item
}

func (a *attribution) note(s *source, why string) {
	a.notes = appendNew(a.notes, fmt.Sprintf("Turn %d of %s is left out: %s.", s.Turn, s.work.Execution, why))
}
