package api

// A Checkpoint is a signed statement of the log's size and root hash.
type Checkpoint struct {
	Origin string `json:"origin"`
	Size   int64  `json:"size"`
	Root   string `json:"root" doc:"In base64"`
	Note   string `json:"note" doc:"The signed C2SP checkpoint. Only this is evidence"`
	Key    string `json:"key" doc:"The public key that has signed it"`
}

// A Consistency is an RFC 6962 proof that one tree extends another.
type Consistency struct {
	From   int64    `json:"from"`
	To     int64    `json:"to"`
	Hashes []string `json:"hashes" doc:"In base64"`
}
