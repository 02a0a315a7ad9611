//! What can go wrong with the GPU, in words that name the cause and the remedy.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug, PartialEq)]
pub enum Error {
    /// libcuda could not be opened, and the loader gave this reason.
    NoDriver(String),
    MissingSymbol(&'static str),
    NoCufft,
    Cufft {
        function: &'static str,
        code: i32,
    },
    Forked,
    Exiting,
    NoSuchDevice {
        wanted: u32,
        names: Vec<String>,
    },
    /// `name` is the driver's own for `code`.
    Call {
        function: &'static str,
        code: u32,
        name: String,
    },
    /// A module did not load, and the driver's compiler said why.
    Rejected(Box<Error>, String),
}

impl Error {
    pub fn is_out_of_memory(&self) -> bool {
        matches!(self, Self::Call { code: 2, .. })
    }

    /// Whether the driver refused a module for what is in it, which leaves the GPU usable.
    pub fn is_about_code(&self) -> bool {
        matches!(self, Self::Rejected(..) | Self::Call { code: 200 | 209 | 218 | 222 | 300, .. })
    }
}

fn remedy(code: u32) -> Option<&'static str> {
    Some(match code {
        2 => "Free some GPU memory, or use smaller frames or fewer pipelines",
        3 => "If this process was forked from one that had used CUDA, fork earlier or use spawn",
        34 => "The libcuda.so.1 found is the toolkit's stub; take it off LD_LIBRARY_PATH",
        46 => "Another process holds the GPU in exclusive mode",
        100 => {
            "Check CUDA_VISIBLE_DEVICES. A container must be given the GPU, and on a Jetson the user must be in the video group"
        }
        200 => "The file is not a cubin that this driver reads",
        209 => "The code is for another GPU; compile it for this one, or give PTX",
        218 => "The PTX is faulty, or too new for this GPU or driver",
        222 => {
            "The PTX is too new for the driver; update that, use an older toolkit, or give a cubin"
        }
        221 => "Install the driver's PTX compiler, libnvidia-ptxjitcompiler",
        701 => "The launch needs more registers or threads than this GPU has",
        702 => {
            "The GPU's watchdog stopped a long kernel, as a Jetson Nano's does after 5 s, and that ends CUDA for the whole process. Restart it with smaller frames or less work for each"
        }
        214 | 700 | 710 | 714..=719 => "A GPU fault ends CUDA for the whole process; restart it",
        803 | 804 => {
            "libcuda and the kernel module differ in version; reboot, or reinstall the driver"
        }
        _ => return None,
    })
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&match self {
            Self::NoDriver(reason) => format!("No NVIDIA driver was found ({reason}). Install it or, in a container, pass the GPU through"),
            Self::MissingSymbol(name) => format!("The NVIDIA driver lacks {name}. Update it to one for CUDA 10.2 or later"),
            Self::NoCufft => "No cuFFT that suits this GPU was found. Install it (apt's libcufft-*, or pip's nvidia-cufft or nvidia-cufft-cu12) and put its folder on LD_LIBRARY_PATH".into(),
            Self::Cufft { function, code } => format!("{function} failed with cuFFT's error {code}. Free some GPU memory, or use a smaller size"),
            Self::Forked => "This process was forked after the plugin had started the CUDA driver, which cannot work in a forked child: fork before the first element is made, or start workers with spawn or exec".into(),
            Self::Rejected(error, log) => format!("{error}:\n{}", log.trim_end()),
            Self::Exiting => "The process is exiting".into(),
            Self::NoSuchDevice { wanted, names } => {
                let listed: Vec<_> = (0..).zip(names).map(|(id, name)| format!("{id} ({name})")).collect();
                format!("There is no CUDA device {wanted}. Set cuda-device-id to one of: {}", listed.join(", "))
            }
            Self::Call { function, code, name } => {
                let remedy = remedy(*code).map_or(String::new(), |remedy| format!(". {remedy}"));
                format!("{} failed with {name} ({code}){remedy}", function.trim_end_matches("_v2"))
            }
        })
    }
}

impl std::error::Error for Error {}
