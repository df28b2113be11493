package commands

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"hash"
	"sync"
)

// A signer makes keyed hashes. It reuses its HMACs, since taking in the key costs more than a short text.
type signer struct {
	// The runtime holds on to a pool for a while, so it is kept apart from all but the key.
	macs *sync.Pool
}

func newSigner(key []byte) signer {
	return signer{&sync.Pool{New: func() any { return hmac.New(sha256.New, key) }}}
}

// sign returns a keyed hash of parts, for one purpose.
func (s signer) sign(purpose string, parts ...string) string {
	mac := s.macs.Get().(hash.Hash)
	defer s.macs.Put(mac)
	defer mac.Reset()
	mac.Write([]byte(purpose))
	for _, part := range parts {
		mac.Write([]byte{0})
		mac.Write([]byte(part))
	}
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
