package tree

import (
	"strings"
	"testing"
	"time"

	"github.com/proffs/proffs/collector/testdata/fakeview"
	"github.com/proffs/proffs/fs/testdata/fake"
)

func TestContainersAndServices(t *testing.T) {
	id := func(start string) string { return start + strings.Repeat("0", 64-len(start)) }
	var samples []fakeview.Sample
	for i, s := range []fakeview.Sample{
		{Count: 30, Cgroup: "/kubepods/pod1/" + id("aaaa1"), Container: "app", Pod: "shop/cart"},
		{Count: 20, Cgroup: "/kubepods/pod2/" + id("aaaa2"), Container: "app", Pod: "test/cart"},
		{Count: 9, Cgroup: "/docker/" + id("cafe")}, // before its name could be read
		{Count: 3, Cgroup: "/docker/" + id("cafe") + "/inner", Container: "web"},
		{Count: 8, Cgroup: "/docker/" + id("b1"), Container: "cafe"},
		{Count: 7, Cgroup: "/docker/" + id("b2"), Container: "cafe"},
		{Count: 6, Cgroup: "/default/job", Container: "job"},
		{Count: 5, Cgroup: "/system.slice/nginx.service"},
		{Count: 2, Cgroup: "/user.slice/user@7.service/app.slice/nginx.service"},
		{Count: 1, Cgroup: "[unknown]"},
	} {
		s.At, s.Process = time.Duration(i)*time.Second/2, fakeview.Process{PID: int32(10 + i), Name: "p"}
		samples = append(samples, s)
	}
	expectGolden(t, over(fake.With(fakeview.New(samples, 0, 5*time.Second))), "containers", `containers containers.json services
		container pod service process/10/status container/app/containers container/aaaa/containers container/AAAA1/containers
		container/cafe/containers container/cafe0/containers container/cafe00000000/samples container/web/samples container/aaa/containers container/wbe/containers
		pod/cart/containers pod/shop%2Fcart/containers pod/-/samples pod/crat/containers pod/shop/cart/containers
		service/nginx/services service/user@7/services service/ngnix/services
		last/4s/against/ago/4s/containers.json vs/before/containers vs/before/services`)
}
