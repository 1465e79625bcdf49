package helper

// codec writes fields to data or reads them from it, so that one list of a
// message's fields serves both directions.
type codec struct {
	data    []byte
	reading bool
	short   bool // data ended before the message did
}

func encode(fields func(*codec)) []byte {
	var c codec
	fields(&c)
	return c.data
}

func decode(data []byte, fields func(*codec)) bool {
	c := codec{data: data, reading: true}
	fields(&c)
	return !c.short
}

func (c *codec) take(n uint64) []byte {
	if c.short || n > uint64(len(c.data)) {
		c.short = true
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *codec) number(n *uint64) {
	if !c.reading {
		for i := range 8 {
			c.data = append(c.data, byte(*n>>(8*i)))
		}
		return
	}
	*n = 0
	for i, b := range c.take(8) {
		*n |= uint64(b) << (8 * i)
	}
}

func (c *codec) flag(b *bool) {
	var n uint64
	if *b {
		n = 1
	}
	c.number(&n)
	*b = n == 1
}

func (c *codec) text(s *string) {
	n := uint64(len(*s))
	c.number(&n)
	if c.reading {
		*s = string(c.take(n))
	} else {
		c.data = append(c.data, *s...)
	}
}

func list[T any](c *codec, items *[]T, each func(*T)) {
	n := uint64(len(*items))
	c.number(&n)
	if c.reading {
		*items = make([]T, n)
	}
	for i := range *items {
		each(&(*items)[i])
	}
}
