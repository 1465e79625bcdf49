package acp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	sdk "github.com/coder/acp-go-sdk"
)

// startTimeout is generous: on a busy machine an agent can take most of a minute to start.
const startTimeout = 5 * time.Minute

func (c *connection) handshake() error {
	ctx, cancel := context.WithTimeout(c.ctx, startTimeout)
	defer cancel()
	err := c.openSession(ctx)
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return fmt.Errorf("%s did not open a session within %s; does it speak the Agent Client Protocol?%s", c.Name, startTimeout, stderrSuffix(&c.stderr))
	}
	return &turnError{text: fmt.Sprintf("%s did not start: %s", c.Name, c.explain(err)), died: true, unprompted: true}
}

// openedSession is the answer to session/new. Gemini names its model in a way that the protocol has dropped.
type openedSession struct {
	SessionID sdk.SessionId
	Modes     *sdk.SessionModeState
	Options   options `json:"configOptions"`
	Models    struct{ CurrentModelID string }
}

func (o openedSession) model() string {
	if option := o.Options.find(sdk.SessionConfigOptionCategoryModel); option != nil {
		return string(option.CurrentValue)
	}
	return o.Models.CurrentModelID
}

func (c *connection) openSession(ctx context.Context) error {
	request := sdk.InitializeRequest{ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "swarm", Version: "1"}}
	if !c.failsPlainly {
		request.ClientCapabilities.Meta = sdk.Meta{failureExtension: json.RawMessage(failureCapability)}
	}
	hello, err := sdk.SendRequest[sdk.InitializeResponse](c.rpc, ctx, sdk.AgentMethodInitialize, request)
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("it speaks version %d of the protocol, and swarm version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	var meta sdk.Meta
	if left := c.ledger.newProcess(); c.sessionMeta != nil {
		meta, _ = sdk.NewMeta(c.sessionMeta(left)) // it holds only what JSON can
	}
	opened, err := sdk.SendRequest[openedSession](c.rpc, ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{
		Cwd: c.launch.cwd, McpServers: []sdk.McpServer{}, Meta: meta,
	})
	if err != nil {
		return err
	}
	c.id = opened.SessionID
	c.ledger.count(func(t *tally) { t.model = cmp.Or(c.launch.modelName(), opened.model()) })
	if hello.AgentCapabilities.SessionCapabilities.Title != nil {
		// Or it has a model think of one, in a call that it never reports. That is no reason to fail.
		_ = c.rpc.SendRequestNoResult(ctx, sdk.AgentMethodSessionSetTitle, sdk.UnstableSetSessionTitleRequest{SessionId: c.id, Title: "swarm"})
	}
	if err := c.setMode(ctx, opened); err != nil {
		return err
	}
	if c.job.Model == "" || c.prepare != nil { // a preset has been given its model
		return nil
	}
	if err := c.choose(ctx, opened.Options.find(sdk.SessionConfigOptionCategoryModel), c.job.Model); err != nil {
		return fmt.Errorf("it cannot use the model %s: %s", c.job.Model, c.explain(err))
	}
	return nil
}
