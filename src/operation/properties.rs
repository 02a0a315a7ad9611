//! An element's properties as a table, with one row for each.
//!
//! A row names a field of the settings and says what kind of property it is. Its default is that field's.

use std::ops::RangeInclusive as Bounds;
use std::sync::{Arc, Mutex};

use glib::translate::{FromGlib, IntoGlib};
use glib::value::FromValue;
use glib::{ParamFlags, ParamSpec, Value};
use gst::prelude::*;

use super::values::{Assigned, List, Text};

pub const ANY_FLOAT: Bounds<f64> = f32::MIN as f64..=f32::MAX as f64;
pub const SAMPLE_FORMAT: &str = "How to read application/octet-stream and buffers without caps";

/// Writes `fn properties` from rows such as `cutoff: number("cutoff", "Cutoff", "The edge", 0.0..=0.5)`.
macro_rules! table {
    ($settings:ty: $(
        $($field:ident).+: $kind:ident($name:expr, $nick:expr, $blurb:expr $(, $range:expr)?) $(.$change:ident())*,
    )*) => {
        fn properties() -> &'static [$crate::operation::properties::Property<$settings>] {
            use $crate::operation::properties::{self, Accessor, Property};
            static TABLE: once_cell::sync::Lazy<Vec<Property<$settings>>> = once_cell::sync::Lazy::new(|| {
                vec![$({
                    let words = [$name, $nick, $blurb];
                    let field = Accessor::<$settings, _>(|own| own.$($field).+.clone(), |own| &mut own.$($field).+, words);
                    properties::$kind(field $(, $range)?)$(.$change())*
                }),*]
            });
            &TABLE
        }
    };
}
pub(crate) use table;

/// How to read a field of the settings `S`, where to write it, and its property's name, nick and blurb.
pub struct Accessor<S, T>(pub fn(&S) -> T, pub fn(&mut S) -> &mut T, pub [Words; 3]);

type Words = &'static str;
type Setter<S> = dyn Fn(&mut S, &Value) + Send + Sync;

pub struct Property<S> {
    pub name: Words,
    /// Whether setting another property can change it.
    pub follows_others: bool,
    pub get: Box<dyn Fn(&S) -> Value + Send + Sync>,
    pub set: Box<Setter<S>>,
    flags: ParamFlags,
    make_spec: Box<dyn Fn(ParamFlags) -> ParamSpec + Send + Sync>,
}

impl<S> Property<S> {
    pub fn spec(&self) -> ParamSpec {
        (self.make_spec)(self.flags)
    }

    /// Other properties can change while playing.
    pub fn when_stopped(self) -> Self {
        Self { flags: ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_READY, ..self }
    }

    /// It can follow a control binding.
    pub fn controllable(self) -> Self {
        Self { flags: self.flags | gst::PARAM_FLAG_CONTROLLABLE, ..self }
    }

    pub fn read_only(self) -> Self {
        Self { flags: ParamFlags::READABLE, ..self }
    }

    pub fn follows_others(self) -> Self {
        Self { follows_others: true, ..self }
    }
}

/// From a field, a builder of its `ParamSpec`, and the ways to and from what GObject holds.
macro_rules! row {
    ($field:expr, $builder:expr, $to_value:expr, $from_value:expr) => {{
        let Accessor(read, place, [name, nick, blurb]) = $field;
        Property {
            name,
            follows_others: false,
            get: Box::new(move |settings| $to_value(read(settings))),
            set: Box::new(move |settings, value| {
                *place(settings) = $from_value(value.get().expect("GObject checks its type"))
            }),
            flags: ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_PLAYING,
            make_spec: Box::new(move |flags| {
                $builder(name).nick(nick).blurb(blurb).flags(flags).build()
            }),
        }
    }};
    ($field:expr, $builder:expr) => {
        row!($field, $builder, Into::<Value>::into, std::convert::identity)
    };
}

pub fn number<S: Default + 'static>(field: Accessor<S, f64>, range: Bounds<f64>) -> Property<S> {
    let (default, (least, most)) = (field.0(&S::default()), range.into_inner());
    let builder = move |name| glib::ParamSpecDouble::builder(name).minimum(least).maximum(most);
    row!(field, |name| builder(name).default_value(default)).controllable()
}

pub fn whole<S: Default + 'static>(field: Accessor<S, u32>, range: Bounds<u32>) -> Property<S> {
    let (default, (least, most)) = (field.0(&S::default()), range.into_inner());
    let builder = move |name| glib::ParamSpecUInt::builder(name).minimum(least).maximum(most);
    row!(field, |name| builder(name).default_value(default))
}

/// A number from 0 up, or -1 for none.
pub fn index<S: 'static>(field: Accessor<S, Option<u32>>) -> Property<S> {
    let builder = |name| glib::ParamSpecInt::builder(name).minimum(-1).default_value(-1);
    let to_value = |index: Option<u32>| index.map_or(-1, |index| index as i32).to_value();
    row!(field, builder, to_value, |index: i32| index.try_into().ok())
}

/// A number that an operation has measured, and that it writes to the settings' own cell.
pub fn reading<S: 'static>(field: Accessor<S, Arc<Mutex<f64>>>) -> Property<S> {
    let builder = |name| glib::ParamSpecDouble::builder(name).minimum(0.0);
    let to_value = |cell: Arc<Mutex<f64>>| cell.lock().unwrap().to_value();
    row!(field, builder, to_value, |value| Arc::new(Mutex::new(value))).read_only()
}

pub fn switch<S: Default + 'static>(field: Accessor<S, bool>) -> Property<S> {
    let default = field.0(&S::default());
    row!(field, |name| glib::ParamSpecBoolean::builder(name).default_value(default))
}

pub fn choice<S: 'static, T>(field: Accessor<S, T>) -> Property<S>
where
    T: StaticType + Default + FromGlib<i32> + IntoGlib<GlibType = i32>,
    T: Into<Value> + for<'a> FromValue<'a> + 'static,
{
    row!(field, glib::ParamSpecEnum::builder::<T>)
}

pub fn text<S: 'static>(field: Accessor<S, Text>) -> Property<S> {
    row!(field, glib::ParamSpecString::builder, |text: Text| text.as_str().to_value(), Text::new)
}

/// Its items have no set type, so that both `0` and `0.0` work.
pub fn list<S: 'static>(field: Accessor<S, List>) -> Property<S> {
    row!(field, gst::ParamSpecArray::builder, |list: List| list.to_value(), Assigned::new)
}

/// A buffer, a structure or caps.
pub fn boxed<S: 'static, T>(field: Accessor<S, Option<Assigned<T>>>) -> Property<S>
where
    T: StaticType + glib::value::ToValueOptional + 'static,
    Option<T>: for<'a> FromValue<'a>,
{
    let to_value = |own: Option<Assigned<T>>| T::to_value_optional(own.as_deref());
    let from_value = |given: Option<T>| given.map(Assigned::new);
    row!(field, glib::ParamSpecBoxed::builder::<T>, to_value, from_value)
}
