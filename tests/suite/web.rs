//! The pattern of examples/web_server.py, for machines without PyGObject: workers forked after
//! `gst_init`, a thread for each connection, and a pipeline for each request.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

use crate::support::process::alone_as;
use crate::support::reference::Filter;
use crate::support::*;

const WORKERS: usize = 4;
const CLIENTS: usize = 16;
const REQUESTS_EACH: usize = 3;

fn answer(mut connection: TcpStream) {
    let mut upload = Vec::new();
    connection.read_to_end(&mut upload).unwrap();
    let pipeline = pipeline("appsrc name=source ! cudafftfilter backend=cuda ! appsink name=sink");
    let source: gst_app::AppSrc = pipeline.by_name("source").and_downcast().unwrap();
    source.set_caps(Some(&video_info("RGBA", 90, 60).to_caps().unwrap()));
    source.push_buffer(gst::Buffer::from_slice(upload)).unwrap();
    source.end_of_stream().unwrap();
    connection.write_all(&bytes_of(collect_from(&pipeline)[0].buffer().unwrap())).unwrap();
}

#[case]
fn forked_workers_with_threads_serve_sixteen_clients() {
    alone_as("server", &[], || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        init_without_plugin();
        require(threads() <= before, "a gst_init that starts no thread");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let serve = || {
            thread::scope(|scope| {
                for connection in listener.incoming().take(CLIENTS * REQUESTS_EACH / WORKERS) {
                    scope.spawn(|| answer(connection.unwrap()));
                }
            });
        };
        let workers = [(); WORKERS].map(|()| process::fork(serve));

        let client = |seed: usize| {
            let frame = Frame::noise(&video_info("RGBA", 90, 60), seed as u64);
            let (mut connection, mut reply) =
                (TcpStream::connect(listener.local_addr().unwrap()).unwrap(), Vec::new());
            connection.write_all(&bytes_of(&frame.to_buffer())).unwrap();
            connection.shutdown(Shutdown::Write).unwrap();
            connection.read_to_end(&mut reply).unwrap();
            Frame::from_buffer(&frame.info, &gst::Buffer::from_slice(reply)).assert_near(
                &Filter::default().apply(&frame),
                1.0,
                "a reply",
            );
        };
        thread::scope(|scope| {
            for first in (0..CLIENTS * REQUESTS_EACH).step_by(REQUESTS_EACH) {
                scope.spawn(move || (first..first + REQUESTS_EACH).for_each(client));
            }
        });
        workers.into_iter().for_each(process::expect_success);
    });
}
