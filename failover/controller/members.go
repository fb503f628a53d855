package controller

import (
	"net/http"

	"github.com/roskva/roskva/failover/routing"
	"github.com/roskva/roskva/internal/wire"
)

const memberPath = wire.PathMembers + "/{name}"

func (c *Controller) listMembers(w http.ResponseWriter, r *http.Request, _ string) error {
	group, err := c.group.List(r.Context())
	if err == nil {
		wire.WriteJSON(w, http.StatusOK, group)
	}
	return err
}

func (c *Controller) removeMember(w http.ResponseWriter, r *http.Request, operator string) error {
	name := routing.Name(r.PathValue("name"))
	if err := c.group.Remove(r.Context(), name); err != nil {
		return err
	}
	c.log.Info("an operator has removed a member of the Raft group", "member", name, "operator", operator)
	return c.listMembers(w, r, operator)
}
