package broker

import (
	"reflect"
	"testing"
)

func TestAStoredPositionIsRead(t *testing.T) {
	const stored = `{"origin":"topic-1","next":[7,0],"times":[1000000,-9223372036854775808]}`
	want := Position{Origin: "topic-1", Next: []int64{7, 0}, Times: []int64{1e6, noTime}}
	if got, err := decodePosition(stored); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %+v, %v", got, err)
	}
}
