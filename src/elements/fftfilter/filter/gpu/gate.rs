//! Launches kernels/fftfilter/gate.cu.

use super::memory::PassMemory;
use super::plan::Gate;
use crate::cuda::{Address, DeviceMemory, Queue, Result};
use crate::kernels::common::Components;
use crate::kernels::fftfilter::{self as kernels, COPIED_ROWS, DetailParams, GateParams};
use crate::layout::Group;

/// Queues the openness at each node, into `memory`.
///
/// # Safety
///
/// `input` must be the gate's group, in memory that outlives the queued work.
pub unsafe fn openness(
    queue: &Queue,
    gate: &Gate,
    input: Components,
    memory: &mut DeviceMemory,
) -> Result<Address> {
    let Gate { nodes: [across, down], shut_below, open_above, .. } = *gate;
    let openness = memory.reserve(queue, across * down * size_of::<f32>())?;
    let ([nodes_x, nodes_y], [pitch_x, pitch_y]) =
        (gate.nodes.map(|n| n as i32), gate.pitch.map(|n| n as i32));
    let params = DetailParams {
        input,
        openness: openness.into(),
        nodes_x,
        nodes_y,
        pitch_x,
        pitch_y,
        shut_below,
        open_above,
    };
    // SAFETY: a node's square fits the group and is kept inside it, and each node has its place in `memory`.
    unsafe { queue.launch_threads(kernels::find_detail(), [across, down, 1], &params) }?;
    Ok(openness)
}

/// # Safety
///
/// `memory` must be that of a pass over `group`, and `openness` the gate's, for the same layout.
pub unsafe fn apply(
    queue: &Queue,
    gate: &Gate,
    openness: Address,
    group: &Group,
    gain: f32,
    memory: PassMemory,
) -> Result<()> {
    let (PassMemory { input, output, bias, .. }, [scale_x, scale_y]) = (memory, gate.scale(group));
    let params = GateParams {
        input,
        output,
        openness: openness.into(),
        nodes_x: gate.nodes[0] as i32,
        scale_x,
        scale_y,
        gain,
        bias,
    };
    let threads = [group.width, group.height.div_ceil(COPIED_ROWS), group.components.len()];
    // SAFETY: the kernel stays inside the group, all of whose samples have nodes round them.
    unsafe { queue.launch_threads(kernels::apply_gate(), threads, &params) }
}
