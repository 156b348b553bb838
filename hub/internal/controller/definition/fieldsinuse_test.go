package definition

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/composition/xcrd"
)

func TestMessageNamesEachFieldAndSomeOfItsUsers(t *testing.T) {
	users := fieldsInUse{}
	for i := range maxUsersNamed + 2 {
		users.add(fmt.Sprint(i), []xcrd.Drop{{Path: "spec.b"}})
	}
	users.add("App dev/db", []xcrd.Drop{{Path: "spec.a", Required: true}})
	const want = ": spec.a is used by App dev/db (it is required, so first make it optional); spec.b is used by 0, 1, 2, 3, 4, 5, 6, 7, 8, 9 and 2 more"
	if got := users.String(); !strings.HasSuffix(got, want) {
		t.Errorf("got %s", got)
	}
}
