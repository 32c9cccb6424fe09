pub mod model;
#[cfg(test)]
mod testing;
