mod edges;
pub mod finder;
mod fit;
