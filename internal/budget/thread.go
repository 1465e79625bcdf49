package budget

import "slices"

// A Thread is one agent's place in line for the budget.
//
// Money that is spread evenly over too many threads finishes none of them. So
// each thread claims what it is expected to need still, and a younger one gets
// only what the claims of the older ones leave. While money is plentiful this
// holds no one back.
type Thread struct {
	budget *Budget // nil if the meter is only relayed to one
	id     string

	// Under the budget's lock.
	spent, reserved float64
	heldBack        bool
}

// ForThread returns m as the meter of one thread. Call the Thread's End.
func ForThread(m Meter, id string) (Meter, *Thread) {
	logged, ok := m.(loggedMeter)
	if !ok {
		return m, &Thread{}
	}
	b := logged.Budget
	logged.thread = &Thread{budget: b, id: id}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.threads = append(b.threads, logged.thread)
	return logged, logged.thread
}

// End gives up the thread's claim, and reports whether it ever had to wait for older threads.
func (t *Thread) End(finished bool) (heldBack bool) {
	b := t.budget
	if b == nil {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.threads = slices.DeleteFunc(b.threads, func(other *Thread) bool { return other == t })
	if finished {
		b.finished.Add(t.spent)
	}
	b.admit()
	return t.heldBack
}

// A place in line is a thread's ID, or "" for the front.
type place string

// before puts t9 before t10.
func (p place) before(q place) bool { return len(p) < len(q) || len(p) == len(q) && p < q }

func (h *hold) place() place {
	if h.thread == nil || h.worst.Underway {
		return ""
	}
	return place(h.thread.id)
}

// claimedBefore returns what older threads are expected to need beyond their reservations, and whether any has begun to spend.
func (b *Budget) claimedBefore(p place) (usd float64, atWork bool) {
	for _, t := range b.threads {
		if place(t.id).before(p) && t.spent > 0 {
			usd, atWork = usd+max(b.finished.Remaining(t.spent)-t.reserved, 0), true
		}
	}
	return usd, atWork
}

// A Forecast tells from the threads that have finished what the others need.
type Forecast struct {
	finished int
	usd      float64
}

// Add counts a thread that has finished for this much.
func (f *Forecast) Add(usd float64) {
	if usd > 0 {
		f.finished, f.usd = f.finished+1, f.usd+usd
	}
}

// Remaining is about what a thread still needs once it has spent this much.
// With no finished thread to go by it is taken to be a quarter of the way, since
// each step costs more than the last.
func (f Forecast) Remaining(spent float64) float64 {
	if f.finished == 0 {
		return 3 * spent
	}
	return max(f.usd/float64(f.finished)-spent, spent/4)
}

// Total is about what some unfinished threads still need, given what each has spent.
func (f Forecast) Total(spent []float64) (usd float64) {
	if f.finished == 0 && len(spent) > 0 { // they all cost what the one that got furthest will
		furthest := slices.Max(spent)
		f.Add(furthest + f.Remaining(furthest))
	}
	for _, s := range spent {
		usd += f.Remaining(s)
	}
	return usd
}
