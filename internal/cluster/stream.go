package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
)

// What a stream reserves at most, and at least, on an account that requires each to have a size.
const (
	storeSize = 4 << 30
	queueSize = 256 << 20
	leastSize = 1 << 20
)

// shape is how a stream is stored. Zero values are the server's defaults.
type shape struct {
	replicas int
	maxBytes int64
}

// shapes lists the ways to store a stream, the best first. A cluster of servers keeps three copies, so that one may fail.
// A size is reserved whether it is used or not, so it leaves most of the account to other runs.
func shapes(clustered bool, account *jetstream.AccountInfo, most int64) (list []shape) {
	sized := false
	for _, tier := range slices.AppendSeq([]jetstream.Tier{account.Tier}, maps.Values(account.Tiers)) {
		if sized = sized || tier.Limits.MaxBytesRequired; tier.Limits.MaxStore > 0 {
			most = min(most, max(leastSize, tier.Limits.MaxStore/8))
		}
	}
	for _, replicas := range []int{3, 1} {
		if replicas > 1 && !clustered {
			continue
		}
		if !sized {
			list = append(list, shape{replicas: replicas})
		}
		for size := most; sized && size >= leastSize; size /= 2 {
			list = append(list, shape{replicas, size})
		}
	}
	return list
}

// createFitted calls create with each shape until the server accepts one.
func (c *Conn) createFitted(ctx context.Context, most int64, create func(shape) error) error {
	account, err := c.js.AccountInfo(ctx)
	if err != nil {
		return err
	}
	for _, s := range shapes(c.nc.ConnectedClusterName() != "", account, most) {
		if err = create(s); !errors.As(err, new(*jetstream.APIError)) {
			break
		}
	}
	return err
}
