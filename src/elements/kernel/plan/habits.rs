//! What a kernel's PTX mentions. That says which indices it reads and what it needs, whatever the
//! optimiser has done. What it does with them is found by trying it.

use std::collections::BTreeSet;

use super::text::around;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Habits {
    /// Whether it reads `threadIdx.x`, `.y` and `.z`, and likewise `blockIdx`.
    pub reads_thread: [bool; 3],
    pub reads_block: [bool; 3],
    pub reads_grid_size: bool,
    /// Whether the threads of a block exchange data or wait for each other.
    pub is_cooperative: bool,
    pub needs_shared_memory: bool,
    /// Instructions such as `tex.2d.v4.f32.f32`.
    pub texture_reads: BTreeSet<String>,
    /// The symbols of the constants that it uses.
    pub constants: BTreeSet<String>,
}

impl Habits {
    /// `code` is the kernel's and that of the functions which it may call. The rest are the symbols of the
    /// module's constants, and of its dynamic shared memory.
    pub fn new(code: &[&str], constants: &[&str], dynamic: &[&str]) -> Self {
        let mentions = |name: &&str| code.iter().any(|code| around(code, name).is_some());
        let reads =
            |index: &str| ["x", "y", "z"].map(|axis| mentions(&&*format!("%{index}.{axis}")));
        let words = code.iter().flat_map(|code| code.split_whitespace());
        let is_texture_read = |word: &&str| word.starts_with("tex.") || word.starts_with("tld4.");
        Self {
            reads_thread: reads("tid"),
            reads_block: reads("ctaid"),
            reads_grid_size: reads("nctaid").contains(&true),
            is_cooperative: ["shared", "bar", "barrier", "shfl", "vote", "redux"]
                .iter()
                .any(mentions),
            needs_shared_memory: dynamic.iter().any(mentions),
            texture_reads: words.filter(is_texture_read).map(String::from).collect(),
            constants: constants.iter().copied().filter(mentions).map(String::from).collect(),
        }
    }
}
