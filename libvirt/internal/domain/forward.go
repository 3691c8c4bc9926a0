package domain

import "context"

func NoteErased(_ context.Context, h *Host, path string) { h.DiskPlan.Erase(path) }

func NotePlanned(_ context.Context, h *Host, g PlannedGuest) { h.DiskPlan.Keep(g) }
