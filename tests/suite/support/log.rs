//! The plugin's debug log.

use std::cell::RefCell;
use std::sync::Once;

thread_local! {
    static LINES: RefCell<String> = const { RefCell::new(String::new()) };
}

/// What the plugin logs on this thread during `work`, up to `GST_DEBUG=rscuda:6`.
pub fn of(work: impl FnOnce()) -> String {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        super::init();
        gst::log::remove_default_log_function();
        gst::log::set_active(true);
        gst::log::set_threshold_for_name("rscuda", gst::DebugLevel::Log);
        gst::log::add_log_function(|_, level, _, _, _, _, message| {
            let line = format!("{} {}\n", level.name().trim(), message.get().unwrap());
            let _ = LINES.try_with(|lines| lines.borrow_mut().push_str(&line));
        });
    });
    LINES.take();
    work();
    LINES.take()
}
