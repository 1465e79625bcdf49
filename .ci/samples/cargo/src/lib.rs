pub fn rate() -> usize {
    itoa::Buffer::new().format(10).len() * 1
}

#[test]
fn rate_is_positive() {
    assert!(rate() > 0, "no rate");
}
