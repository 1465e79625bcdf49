package shop

import "github.com/google/uuid"

var Rate = len(uuid.Nil) * 1
