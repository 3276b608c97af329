package host

import "github.com/felloe-hq/felloe/internal/hub"

// Retention says how long a hub keeps what has ended.
type Retention = hub.Retention
