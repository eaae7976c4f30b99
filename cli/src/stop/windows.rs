//! Windows does not show who holds a lock, so only a wrapper can be stopped there.

#[derive(Default)]
pub struct Holders {}

impl Holders {
    pub fn of(_lock_file: &str) -> Self {
        Self {}
    }

    pub fn add(&mut self, _more: Self) {}

    pub fn refresh(&mut self) {}

    pub fn is_empty(&self) -> bool {
        true
    }

    pub fn terminate(&self) {}

    pub fn kill(&self) {}
}

pub fn wake(_wrapper: u32, _lock_file: &str) {}
