package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"

	sdk "github.com/coder/acp-go-sdk"
)

// options are a session's config options. An agent may offer its modes as one of them, as modes, or as both.
type options []sdk.SessionConfigOption

// find returns the option of a category, or nil. A category may be left out, and the ID then tells.
func (o options) find(category sdk.SessionConfigOptionCategory) *sdk.SessionConfigOptionSelect {
	for _, option := range o {
		if s := option.Select; s != nil && (s.Category != nil && *s.Category == category || s.Category == nil && string(s.Id) == string(category)) {
			return s
		}
	}
	return nil
}

func offers(option *sdk.SessionConfigOptionSelect, value string) bool {
	if option == nil {
		return false
	}
	var choices []sdk.SessionConfigSelectOption
	if flat := option.Options.Ungrouped; flat != nil {
		choices = *flat
	}
	if groups := option.Options.Grouped; groups != nil {
		for _, group := range *groups {
			choices = append(choices, group.Options...)
		}
	}
	return slices.ContainsFunc(choices, func(c sdk.SessionConfigSelectOption) bool { return string(c.Value) == value })
}

// keptMode is the mode that a session must stay in.
type keptMode struct {
	session sdk.SessionId
	mode    string
	option  sdk.SessionConfigId // that shows the mode, if one does
}

// setMode puts the session in the mode that asks. An agent that will not is not used.
func (c *connection) setMode(ctx context.Context, opened openedSession) error {
	option := opened.Options.find(sdk.SessionConfigOptionCategoryMode)
	kept := keptMode{session: c.id, mode: c.mode}
	if kept.mode == "" && (offers(option, "default") ||
		opened.Modes != nil && slices.ContainsFunc(opened.Modes.AvailableModes, func(m sdk.SessionMode) bool { return m.Id == "default" })) {
		kept.mode = "default"
	}
	var err error
	switch {
	case kept.mode == "":
		return nil
	case offers(option, kept.mode), option != nil && opened.Modes == nil:
		kept.option, err = option.Id, c.choose(ctx, option, kept.mode)
	default:
		_, err = sdk.SendRequest[sdk.SetSessionModeResponse](c.rpc, ctx, sdk.AgentMethodSessionSetMode,
			sdk.SetSessionModeRequest{SessionId: c.id, ModeId: sdk.SessionModeId(kept.mode)})
	}
	if err != nil {
		return fmt.Errorf("it cannot be put in the mode %q, in which it asks before it acts: %s", kept.mode, c.explain(err))
	}
	c.kept.Store(&kept)
	return nil
}

// choose sets one of the session's options.
func (c *connection) choose(ctx context.Context, option *sdk.SessionConfigOptionSelect, value string) error {
	if option == nil {
		return errors.New("it offers no such choice")
	}
	set, err := sdk.SendRequest[struct{ ConfigOptions options }](c.rpc, ctx, sdk.AgentMethodSessionSetConfigOption,
		sdk.SetSessionConfigOptionRequest{ValueId: &sdk.SetSessionConfigOptionValueId{SessionId: c.id, ConfigId: option.Id, Value: sdk.SessionConfigValueId(value)}})
	if now := set.ConfigOptions.find(sdk.SessionConfigOptionCategoryMode); now != nil && now.Id == option.Id && string(now.CurrentValue) != value {
		return fmt.Errorf("it stayed in %q", now.CurrentValue)
	}
	c.hasOptions(c.id, set.ConfigOptions) // one option may change another
	return err
}

// hasOptions takes a session's options as they are now.
func (c *connection) hasOptions(session sdk.SessionId, now options) {
	for _, option := range now {
		if kept := c.kept.Load(); kept != nil && option.Select != nil && option.Select.Id == kept.option {
			c.inMode(session, string(option.Select.CurrentValue))
		}
	}
}

// inMode stops an agent that has left its mode. It acts unasked from then on, so it gets no time to end its turn.
func (c *connection) inMode(session sdk.SessionId, now string) {
	if kept := c.kept.Load(); kept != nil && session == kept.session && now != kept.mode {
		c.stop(fmt.Errorf("%s left the mode %q, in which it asks before it acts, for %q, and was stopped", c.Name, kept.mode, now))
		c.kill()
	}
}
