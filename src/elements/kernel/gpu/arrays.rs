//! The memory of `state:` and `result:` arguments, and the message that the results make.

use gst::prelude::*;

use crate::cuda::{Address, DeviceMemory, GpuJob, HostBlock, OVERRUN_BYTES, Queue};
use crate::elements::kernel::plan::arguments::Array;
use crate::elements::kernel::plan::parameters::Number;
use crate::elements::kernel::plan::sizes::{Measure, Side};
use crate::elements::kernel::plan::types::{Kind, Sign, Type};
use crate::elements::kernel::plan::words::TIME_FIELDS;
use crate::failure::{Failure, Result};
use crate::operation::Facts;

const MOST_STATE_BYTES: usize = 1 << 30;
/// Each becomes a `GValue`.
const MOST_RESULTS: usize = 1 << 16;
const RESULT_ALIGNMENT: usize = 32;

#[derive(Default)]
pub struct Arrays {
    /// With the bytes that have been zeroed.
    states: Vec<(Array, usize, DeviceMemory)>,
    /// All in one piece, so that one copy brings them back.
    results: DeviceMemory,
    /// Where each of this buffer's lies in that.
    places: Vec<(Array, std::ops::Range<usize>)>,
    on_host: Option<HostBlock>,
}

/// In bytes. Refuses arrays that are over the limits.
pub fn sizes(arrays: &[Array], measure: impl Fn(Side, Measure) -> usize) -> Result<Vec<usize>> {
    let numbers =
        |array: &Array| array.length.rounded_up(&measure).saturating_mul(array.element.lanes);
    let bytes = |array: &Array| numbers(array).saturating_mul(array.element.bytes);
    let (results, states): (Vec<_>, Vec<_>) = arrays.iter().partition(|array| array.is_result);
    let state_bytes = states.into_iter().map(bytes).fold(0, usize::saturating_add);
    if state_bytes > MOST_STATE_BYTES {
        return Err(Failure::settings(format!(
            "The state has {state_bytes} bytes, over the limit of 1 GiB. Check each state's LENGTH"
        )));
    }
    let results = results.into_iter().map(numbers).fold(0, usize::saturating_add);
    if results > MOST_RESULTS {
        return Err(Failure::settings(format!(
            "The results have {results} numbers, over the limit of {MOST_RESULTS}. For more, use output-array"
        )));
    }
    Ok(arrays.iter().map(bytes).collect())
}

impl Arrays {
    pub fn forget_states(&mut self) {
        self.states.iter_mut().for_each(|(_, zeroed, _)| *zeroed = 0);
    }

    /// Zeroes the results, and the states that are new or have grown. Returns where each array is.
    pub fn prepare(
        &mut self,
        queue: &Queue,
        arrays: &[Array],
        sizes: &[usize],
    ) -> Result<Vec<Address>> {
        self.states.retain(|(known, ..)| arrays.contains(known));
        self.places.clear();
        let mut end = 0_usize;
        for (array, bytes) in arrays.iter().zip(sizes).filter(|(array, _)| array.is_result) {
            let start = end.next_multiple_of(RESULT_ALIGNMENT);
            end = start + bytes;
            self.places.push((array.clone(), start..end));
        }
        if end > 0 {
            self.results.reserve(queue, end + OVERRUN_BYTES)?;
            self.results.zeroed(queue, end)?;
        }
        let locate = |(array, &bytes): (&Array, &usize)| {
            if let Some((_, place)) = self.places.iter().find(|(known, _)| known == array) {
                return Ok(self.results.address() + place.start as Address);
            }
            let index =
                self.states.iter().position(|(known, ..)| known == array).unwrap_or_else(|| {
                    self.states.push((array.clone(), 0, DeviceMemory::default()));
                    self.states.len() - 1
                });
            let (_, zeroed, memory) = &mut self.states[index];
            if *zeroed < bytes {
                memory.zeroed(queue, bytes + OVERRUN_BYTES)?;
                *zeroed = bytes;
            }
            Ok(memory.address())
        };
        arrays.iter().zip(sizes).map(locate).collect()
    }

    /// If there are results, ends the job and returns the message's contents.
    pub fn collect(&mut self, job: &mut GpuJob, facts: &Facts) -> Result<Option<gst::Structure>> {
        let Some(bytes) = self.places.last().map(|(_, place)| place.end) else { return Ok(None) };
        let context = job.queue.current().context();
        let block = self.on_host.take().filter(|block| block.bytes() >= bytes);
        let block = block
            .or_else(|| HostBlock::new(bytes, context.device().can_pin.then(|| context.clone())));
        let block = block.ok_or_else(|| {
            Failure::new(gst::ResourceError::NoSpaceLeft, "No memory for the results")
        })?;
        let all = job.finish_with(&self.results, self.on_host.insert(block), bytes)?;

        let mut message = gst::Structure::new_empty("cudakernel-results");
        for (field, time) in TIME_FIELDS.into_iter().zip([
            facts.timestamp,
            facts.time,
            facts.running_time,
            facts.duration,
        ]) {
            message.set(field, time);
        }
        for (Array { name, element, length, .. }, place) in &self.places {
            let numbers = all[place.clone()].chunks(element.bytes);
            let mut values = numbers.map(|bytes| value(*element, element.decode(bytes)));
            match (length.of, values.len()) {
                (None, 1) => message.set_value(name, values.next().expect("there is one")),
                _ => message.set(name, gst::Array::from_values(values)),
            }
        }
        Ok(Some(message))
    }
}

/// In the GLib type that holds all of `element`'s values.
fn value(element: Type, number: Number) -> glib::SendValue {
    let is_signed = element.kind == Kind::Integer(Sign::Signed);
    match (number, is_signed, element.bytes) {
        (Number::Real(real), ..) => real.to_send_value(),
        (Number::Integer(integer), true, 8) => (integer as i64).to_send_value(),
        (Number::Integer(integer), true, _) => (integer as i32).to_send_value(),
        (Number::Integer(integer), false, 8) => (integer as u64).to_send_value(),
        (Number::Integer(integer), false, _) => (integer as u32).to_send_value(),
    }
}
