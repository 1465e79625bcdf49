package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	return fmt.Errorf("%s did not start: %s", c.Name, c.explain(err))
}

func (c *connection) openSession(ctx context.Context) error {
	hello, err := sdk.SendRequest[sdk.InitializeResponse](c.rpc, ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "swarm", Version: "1"},
	})
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("it speaks version %d of the protocol, and swarm version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	opened, err := sdk.SendRequest[sdk.NewSessionResponse](c.rpc, ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{
		Cwd: c.launch.cwd, McpServers: []sdk.McpServer{}, Meta: c.launch.sessionMeta,
	})
	if err != nil {
		return err
	}
	c.id = opened.SessionId
	if err := c.setMode(ctx, opened); err != nil {
		return err
	}
	if c.job.Model == "" || c.prepare != nil { // a preset has been given its model
		return nil
	}
	if err := c.choose(ctx, opened, sdk.SessionConfigOptionCategoryModel, c.job.Model); err != nil {
		return fmt.Errorf("it cannot use the model %s: %s", c.job.Model, c.explain(err))
	}
	return nil
}

// setMode puts the session in the mode that asks. An agent that will not is not used.
func (c *connection) setMode(ctx context.Context, opened sdk.NewSessionResponse) error {
	mode := c.mode
	if mode == "" && opened.Modes != nil && slices.ContainsFunc(opened.Modes.AvailableModes, func(m sdk.SessionMode) bool { return m.Id == "default" }) {
		mode = "default"
	}
	if mode == "" {
		return nil
	}
	_, err := sdk.SendRequest[sdk.SetSessionModeResponse](c.rpc, ctx, sdk.AgentMethodSessionSetMode,
		sdk.SetSessionModeRequest{SessionId: c.id, ModeId: sdk.SessionModeId(mode)})
	if err != nil && c.choose(ctx, opened, sdk.SessionConfigOptionCategoryMode, mode) != nil {
		return fmt.Errorf("it cannot be put in the mode %q, in which it asks before it acts: %s", mode, c.explain(err))
	}
	c.transcript.keepMode(c.id, mode)
	return nil
}

// choose sets the session's option of a category.
func (c *connection) choose(ctx context.Context, opened sdk.NewSessionResponse, category sdk.SessionConfigOptionCategory, value string) error {
	for _, option := range opened.ConfigOptions {
		if s := option.Select; s != nil && s.Category != nil && *s.Category == category {
			_, err := sdk.SendRequest[sdk.SetSessionConfigOptionResponse](c.rpc, ctx, sdk.AgentMethodSessionSetConfigOption,
				sdk.SetSessionConfigOptionRequest{ValueId: &sdk.SetSessionConfigOptionValueId{SessionId: c.id, ConfigId: s.Id, Value: sdk.SessionConfigValueId(value)}})
			return err
		}
	}
	return errors.New("it offers no such choice")
}
