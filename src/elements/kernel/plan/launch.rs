//! The `block` and `grid` properties.

const MOST_BLOCKS: [usize; 3] = [i32::MAX as usize, 65535, 65535];
const DEEPEST_BLOCK: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    block: [usize; 3],
    grid: Option<[usize; 3]>,
    is_two_dimensional: bool,
}

fn dimensions(property: &str, text: &str) -> Result<[usize; 3], String> {
    let numbers: Option<Vec<u32>> = text
        .split(',')
        .map(|number| number.trim().parse().ok().filter(|number| *number > 0))
        .collect();
    let numbers = numbers.filter(|numbers| numbers.len() <= 3);
    let numbers = numbers.ok_or_else(|| format!("{property} \"{text}\" is not one to three whole numbers above 0. Write it as \"400\" or \"16,16\""))?;
    Ok([0, 1, 2].map(|axis| numbers.get(axis).map_or(1, |number| *number as usize)))
}

impl Launch {
    /// `most_threads` is the largest block that the kernel can have on this GPU.
    pub fn new(
        block: Option<&str>,
        grid: Option<&str>,
        is_two_dimensional: bool,
        most_threads: usize,
    ) -> Result<Self, String> {
        let threads = most_threads.min(256);
        let default = if is_two_dimensional && threads >= 32 {
            [32, threads / 32, 1]
        } else {
            [threads, 1, 1]
        };
        let block = block.map_or(Ok(default), |text| dimensions("block", text))?;
        let total = block.iter().fold(1_usize, |total, side| total.saturating_mul(*side));
        if total > most_threads || block[2] > DEEPEST_BLOCK {
            return Err(format!(
                "block is too large: it has {total} threads, and this kernel can have {most_threads} on this GPU, at most {DEEPEST_BLOCK} of them deep. Use a smaller block; the grid grows to match"
            ));
        }
        let grid = grid.map(|text| dimensions("grid", text)).transpose()?;
        if grid.is_some_and(|grid| (0..3).any(|axis| grid[axis] > MOST_BLOCKS[axis])) {
            return Err(format!("grid is too large: CUDA allows {MOST_BLOCKS:?}"));
        }
        Ok(Self { block, grid, is_two_dimensional })
    }

    /// The grid and the block for `count` samples, which make a picture of `size` if they are video.
    pub fn cover(&self, count: usize, size: [usize; 2]) -> ([usize; 3], [usize; 3]) {
        let covering = match self.is_two_dimensional {
            true => [size[0].div_ceil(self.block[0]), size[1].div_ceil(self.block[1]), 1],
            false => [count.div_ceil(self.block.iter().product()), 1, 1],
        };
        (self.grid.unwrap_or(covering), self.block)
    }
}
