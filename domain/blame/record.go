package blame

import "time"

// MaxQueryFiles is the most files, and the most names, in a Query.
const MaxQueryFiles = 200

// A Query asks what the log has about one file.
type Query struct {
	// Files are the absolute paths that it has or had, in any checkout of its repository.
	Files []string
	// Names are its paths from the top of the repository. They are used to list other Checkouts.
	Names []string
}

// A Record is what the log has about one file. Like the log, it is redacted.
type Record struct {
	Contributions []Contribution `json:"executions"`
	Checkouts     []Checkout     `json:"checkouts,omitempty" doc:"Other folders in which a file of that name has changed"`
	Notes         []string       `json:"notes,omitempty" doc:"What could not be looked at"`
}

// A Checkout is a folder that may or may not hold the same repository.
type Checkout struct {
	Folder  string   `json:"folder"`
	Commits []string `json:"commits,omitempty" doc:"Commits that work in it has started from"`
}

// A Contribution is what one execution has done to the file.
type Contribution struct {
	Execution string `json:"execution"`
	Goal      string `json:"goal"`
	Place
	Attached   bool     `json:"attached,omitzero"`
	InPlace    bool     `json:"in_place,omitzero" doc:"The agent worked in the user's own folder"`
	Verified   bool     `json:"verified"`
	Unverified string   `json:"unverified,omitempty"`
	Checks     []string `json:"checks,omitempty" doc:"Those that have passed since its last turn"`
	Commits    []string `json:"commits,omitempty" doc:"Those that the agent or Turnlog made of it"`
	Changes    []Change `json:"changes" doc:"Oldest first"`
}

// A Change is what a launch of an agent, a tool call of an attached one, or somebody else did to the file.
type Change struct {
	Turn      int      `json:"turn" doc:"0 if it is not known to be the agent's"`
	Agent     string   `json:"agent,omitempty"`
	Model     string   `json:"model,omitempty"`
	Approvers []string `json:"approvers,omitempty"`

	Began time.Time `json:"began"`
	Ended time.Time `json:"ended"`

	File         string        `json:"file"`
	OldFile      string        `json:"old_file,omitempty" doc:"Set if it renames that file"`
	Before       string        `json:"before,omitempty" doc:"The start of the id of the file's git blob before it"`
	After        string        `json:"after,omitempty"`
	Hunks        []Hunk        `json:"hunks,omitempty"`
	Replacements []Replacement `json:"replacements,omitempty"`
	IfNew        bool          `json:"if_new,omitzero" doc:"It writes the whole file, and does not say whether there was one"`

	NotNew     []string `json:"not_new,omitempty" doc:"Lines that it adds, but may only have moved or pulled in, without their white space"`
	Superseded []string `json:"superseded,omitempty" doc:"Lines that it adds, and that a later change of the execution removes, without their white space"`

	InFolder []Period `json:"in_folder,omitempty" doc:"When the user's folder had it"`
	OnBranch []Period `json:"on_branch,omitempty" doc:"When it was on a branch that is meant to be merged"`
	Forks    []string `json:"forks,omitempty" doc:"The forks that started with it"`

	// launch is the index of the launch among the execution's looks at its files.
	launch int
}

// A Period has no end if Until is zero.
type Period struct {
	From  time.Time `json:"from"`
	Until time.Time `json:"until,omitzero"`
}

// A Listing is the answer to a blame. It has none of the file's content.
type Listing struct {
	File  string   `json:"file"`
	Items []Item   `json:"items" doc:"One for each line"`
	Notes []string `json:"notes,omitempty" doc:"What could not be looked at. An agent's lines may then be credited to nobody"`
}

// An Item says who wrote one line. All but Line is empty if no agent is known to have written it.
type Item struct {
	Line       int      `json:"line"`
	Execution  string   `json:"execution"`
	Turn       int      `json:"turn"`
	Agent      string   `json:"agent"`
	Model      string   `json:"model,omitempty"`
	Goal       string   `json:"goal,omitempty" doc:"Cut at 200 characters"`
	Verified   bool     `json:"verified" doc:"The execution is verified, and its last snapshot had the line"`
	Unverified string   `json:"unverified,omitempty" doc:"The execution's reason or status; attached; or superseded, if a later turn removed lines of this turn that the file has"`
	Checks     []string `json:"checks,omitempty" doc:"The checks that verified it"`
	Approvers  []string `json:"approvers" doc:"Who approved a tool call of that turn, signed off on the work, or accepted it"`
	InPlace    bool     `json:"in_place,omitzero" doc:"The turn ran in the user's own folder, so a person may have written the line during it"`
	Commit     string   `json:"commit,omitempty" doc:"The commit that added the line. Left out if it is not committed"`
}
