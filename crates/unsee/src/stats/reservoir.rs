//! A sample of bounded size from a stream.

/// The items with the least keys, of any number that are offered.
pub(crate) struct Reservoir<T> {
    size: usize,
    pub offered: usize,
    /// No item with a key this high can stay.
    limit: f64,
    items: Vec<(f64, T)>,
}

impl<T> Reservoir<T> {
    pub fn new(size: usize) -> Self {
        Self { size, offered: 0, limit: f64::INFINITY, items: Vec::new() }
    }

    pub fn offer(&mut self, key: f64, item: impl FnOnce() -> T) {
        self.offered += 1;
        if key < self.limit {
            self.items.push((key, item()));
        }
        if self.items.len() > self.size + self.size / 4 {
            self.trim();
        }
    }

    fn trim(&mut self) {
        self.items.sort_by(|a, b| a.0.total_cmp(&b.0));
        self.limit = self.items.get(self.size).map_or(self.limit, |item| item.0);
        self.items.truncate(self.size);
    }

    pub fn finish(mut self) -> Vec<T> {
        self.trim();
        self.items.into_iter().map(|(_, item)| item).collect()
    }
}
