package core_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/depbroker/depbroker/catalog"
)

func TestEveryObjectIsListedAgainEachDay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := open(t, app("rbac"))
		f.Load([]catalog.App{app("rbac")})
		time.Sleep(25 * time.Hour)
		synctest.Wait()
		f.Equal(2, strings.Count(f.Logged.String(), `"result":"listed","object":"App platform/rbac"`))
		f.Equal(2, strings.Count(f.Logged.String(), `"object":`))
	})
}
