package rpc

import (
	"crypto/tls"
	"strings"
	"testing"
)

func TestEveryCallHasAnAccessRule(t *testing.T) {
	calls := 0
	for service, info := range NewServer(nil, &tls.Config{}).GetServiceInfo() {
		if !strings.HasPrefix(service, "felloe.") {
			continue
		}
		for _, method := range info.Methods {
			calls++
			if _, ruled := ruleFor("/" + service + "/" + method.Name); !ruled {
				t.Errorf("%s/%s has no rule in ruleFor", service, method.Name)
			}
		}
	}
	if calls == 0 {
		t.Error("no service is registered")
	}
}
