package main

import (
	"fmt"
	"slices"
)

// maxSubscriptionBytes is the most that a further subscription on a connection may cost viewd.
const maxSubscriptionBytes = 1024

// idleMemory measures how a server grows with idle sockets of one subscription each, and then with
// further subscriptions on them. Every subscription has a topic of its own.
type idleMemory struct {
	contest
	sockets, topicsEach int
}

// growth is the bytes that each of some additions cost.
type growth struct{ resident, live float64 }

type footprint struct{ socket, subscription growth }

func (b idleMemory) run(int) (figures, error) {
	field := b.field(tradesDDL, "trades", nats{sparse: true}, centrifuge{sparse: true})
	footprints, err := oneByOne(field, b.measure)
	if err != nil {
		return figures{}, err
	}
	scores := make([]score, len(field))
	for i, p := range footprints {
		scores[i] = score{p.socket.resident, fmt.Sprintf("%.0f B (%.0f live), a further subscription %.0f B (%.0f live)",
			p.socket.resident, p.socket.live, p.subscription.resident, p.subscription.live)}
	}
	f := rank(field, scores, slices.Min)
	f.note += fmt.Sprintf("; viewd's limit for that is %d B", maxSubscriptionBytes)
	f.missed = footprints[0].subscription.resident > maxSubscriptionBytes
	return f, nil
}

func (b idleMemory) measure(r *rig) (p footprint, err error) {
	var sockets []*socket
	connect := func() error {
		s, err := r.connect(false, topic(len(sockets)))
		sockets = append(sockets, s)
		return err
	}
	subscribed := 0
	subscribe := func() error {
		subscribed++
		return r.subscribe(sockets[subscribed-1], dealt(subscribed-1, b.sockets, b.topicsEach)[1:]...)
	}
	// The first sockets pay for what a server sets up once, and are left out.
	first := b.sockets / 10
	if _, err := grow(r, first, 1, connect); err != nil {
		return p, err
	}
	err = r.profiled(func() (err error) {
		if p.socket, err = grow(r, b.sockets-first, 1, connect); err == nil {
			p.subscription, err = grow(r, b.sockets, b.topicsEach-1, subscribe)
		}
		return err
	})
	if err != nil {
		return p, err
	}
	return p, r.rollCall()
}

// grow takes some steps, each of which adds so many things to the server, and returns the cost of a thing.
func grow(r *rig, steps, things int, step func() error) (growth, error) {
	before, err := r.process.ask(readMemory)
	for i := 0; i < steps && err == nil; i++ {
		err = step()
	}
	if err != nil {
		return growth{}, err
	}
	after, err := r.process.ask(readMemory)
	n := float64(steps * things)
	return growth{float64(after.Resident-before.Resident) / n, float64(after.Live-before.Live) / n}, err
}

// dealt returns the topics that fall to a socket when so many for each are dealt out in turn.
func dealt(socket, sockets, each int) []topic {
	topics := make([]topic, each)
	for i := range topics {
		topics[i] = topic(socket + i*sockets)
	}
	return topics
}
