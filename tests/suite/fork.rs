//! Worker processes. The stand-in aborts on any driver call in a forked child.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::process::{alone, alone_on_stand_in, in_forked_child};
use crate::support::reference::Filter;
use crate::support::*;
use crate::threads::while_meddling;

fn filter_on(backend: &str) -> Rig {
    let frame = Frame::noise(&video_info("NV12", 200, 120), 1);
    let mut rig = Rig::stopped("cudafftfilter", backend);
    rig.start().unwrap();
    rig.process(&frame).assert_near(&Filter::default().apply(&frame), 1.0, backend);
    rig
}

#[case]
fn workers_forked_before_the_plugin_loads_get_the_gpu() {
    alone(|| {
        init_without_plugin();
        for _ in 0..2 {
            in_forked_child(|| assert_eq!(filter_on("auto").active_backend(), "cuda"));
        }
        assert_eq!(filter_on("auto").active_backend(), "cuda");
    });
}

#[case]
fn a_child_denoises_on_the_cpu_as_its_parent_did() {
    alone(|| {
        let frames = [1, 2].map(|seed| Frame::noise(&video_info("NV12", 60, 40), seed));
        let [expected, _] = BACKENDS.map(|backend| scenes::denoise("", backend, &frames));
        in_forked_child(|| {
            let mut rig = Rig::stopped("cudadenoise", "auto");
            rig.start().unwrap();
            assert!(frames.iter().map(|frame| rig.process(frame)).eq(expected));
            assert_eq!(rig.active_backend(), "cpu");
        });
    });
}

#[case]
fn a_child_forked_later_runs_on_the_cpu_or_names_the_fork() {
    alone(|| {
        // The parent's CPU threads exist by now, and must not be waited for.
        let parents = [filter_on("cpu"), filter_on("cuda")];
        in_forked_child(|| {
            let mut rig = filter_on("auto");
            assert_eq!(rig.active_backend(), "cpu");
            let warnings = rig.warnings();
            assert_eq!(warnings.len(), 1);
            assert_mentions(&warnings[0], &["CPU", "forked", "spawn"]);
            assert_mentions(
                &Rig::stopped("cudaadd", "cuda").start().unwrap_err(),
                &["forked", "spawn"],
            );
            in_forked_child(|| assert_eq!(filter_on("auto").active_backend(), "cpu"));
        });
        drop(parents);
    });
}

#[case]
fn a_child_can_use_and_drop_what_it_inherited() {
    alone(|| {
        let frame = Frame::noise(&video_info("NV12", 200, 120), 2);
        let mut rig = filter_on("cuda");
        let expected = rig.process(&frame);
        let mut inherited = Some((rig.push(frame.to_buffer()), rig));
        in_forked_child(|| {
            let (mut buffer, mut rig) = inherited.take().unwrap();
            rig.replace_bus();
            Frame::from_buffer(&frame.info, &buffer).assert_same(&expected, "in the child");
            buffer.make_mut().map_writable().unwrap().fill(0);
            assert_mentions(&rig.try_process(&frame).unwrap_err(), &["forked"]);
        });
        let (buffer, mut rig) = inherited.unwrap();
        Frame::from_buffer(&frame.info, &buffer).assert_same(&expected, "the parent's buffer");
        rig.process(&frame).assert_same(&expected, "the parent's element");
    });
}

#[case]
fn pooled_buffers_are_pinned_again_after_a_fork() {
    alone_on_stand_in(|| {
        let frame = Frame::noise(&video_info("NV12", 200, 120), 3);
        let mut rig = filter_on("cuda");
        let Some(pool) = rig.offered_pool() else { return assert!(driver::is_nano()) };
        let mut held = frame.in_buffer_of(&pool);
        in_forked_child(|| {});
        frame.write_to(held.make_mut());
        let before = driver::count("pageable bytes");
        rig.push(held);
        assert_eq!(driver::count("pageable bytes"), before);
        assert_eq!(driver::count("copies through a pin from before a fork"), 0);
        pool.set_active(false).unwrap();
    });
}

/// Overwrites a buffer that may be in use on one of the parent's threads, so without GStreamer.
fn scribble((start, length): (usize, usize)) {
    // SAFETY: the parent keeps the pooled buffer alive, and the child has only this thread.
    unsafe { std::ptr::with_exposed_provenance_mut::<u8>(start).write_bytes(0x55, length) };
}

fn place_of(buffer: &gst::BufferRef) -> (usize, usize) {
    let map = buffer.map_readable().unwrap();
    (map.as_ptr().expose_provenance(), map.len())
}

#[case]
fn the_parent_stays_exact_while_children_write_to_its_buffers() {
    alone(|| {
        let (count, width, height) =
            if driver::is_large_machine() { (16 << 20, 3840, 2160) } else { (1 << 20, 320, 240) };
        let (a, b): (Vec<f32>, Vec<f32>) =
            (0..count).map(|i| (i as f32, (i % 977) as f32 / 8.0)).unzip();
        let mut add = Rig::new("cudaadd", "cuda");
        add.element.set_property("operand", floats(&b));
        let (array, sum) =
            (floats(&a), float_bytes(&a.iter().zip(&b).map(|(a, b)| a + b).collect::<Vec<_>>()));

        let info = video_info("GRAY8", width, height);
        let frames = [4, 5].map(|seed| bytes_of(&Frame::noise(&info, seed).to_buffer()));
        let mut filter = Rig::new("cudafftfilter", "cuda");
        filter.set_caps(&info.to_caps().unwrap());
        let filtered =
            frames.clone().map(|bytes| bytes_of(&filter.push(gst::Buffer::from_slice(bytes))));
        let pool = filter.offered_pool();
        let mut input = pool.as_ref().map_or_else(
            || gst::Buffer::with_size(info.size()).unwrap(),
            |pool| pool.acquire_buffer(None).unwrap(),
        );

        // Each pool hands out the same buffer every time, as nothing holds on to it.
        let places = [
            place_of(&input),
            place_of(&filter.push(input.clone())),
            place_of(&add.push(array.clone())),
        ];
        let mut round = |turn: usize| {
            assert!(
                *add.push(array.clone()).map_readable().unwrap() == sum,
                "the sum in round {turn}"
            );
            input.make_mut().copy_from_slice(0, &frames[turn % 2]).unwrap();
            assert!(
                *filter.push(input.clone()).map_readable().unwrap() == filtered[turn % 2],
                "the frame in round {turn}"
            );
        };

        (0..2).for_each(&mut round);
        let children = AtomicUsize::new(0);
        let fork = |_| {
            in_forked_child(|| places.into_iter().for_each(scribble));
            children.fetch_add(1, Ordering::Relaxed);
        };
        while_meddling(fork, || {
            (0..)
                .take_while(|turn| *turn < 12 || children.load(Ordering::Relaxed) < 12)
                .for_each(&mut round)
        });
        (0..2).for_each(&mut round);
        pool.inspect(|pool| pool.set_active(false).unwrap());
    });
}
