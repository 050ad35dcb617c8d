//! Results as they are saved, apart from the working types, so that those are free to change.

/// Declares the structs of a format, each with its conversion from the working type of its name.
/// A field marked `= default` is left out when it is empty.
macro_rules! structs {
    (from $module:ident and back; $($(#[$doc:meta])* $name:ident $fields:tt)+) => {
        structs!(from $module; $($(#[$doc])* $name $fields)+);
        $(structs!(@convert $name => $module::$name, $fields);)+
    };
    (from $module:ident; $($(#[$doc:meta])* $name:ident $fields:tt)+) => {
        $(structs!(@declare $(#[$doc])* $name $fields);)+
        $(structs!(@convert $module::$name => $name, $fields);)+
    };
    (@declare $(#[$doc:meta])* $name:ident {
        $($(#[$meta:meta])* $field:ident: $type:ty $(= $default:ident)?, $text:literal;)+
    }) => {
        $(#[$doc])*
        #[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {$(
            #[doc = $text]
            $(#[$meta])*
            $(#[serde($default, skip_serializing_if = "super::is_default")])?
            pub $field: $type,
        )+}
    };
    (@convert $from:ty => $to:path, {
        $($(#[$meta:meta])* $field:ident: $type:ty $(= $default:ident)?, $text:literal;)+
    }) => {
        impl Convert<$to> for $from {
            fn convert(self) -> $to {
                $to { $($field: self.$field.convert()),+ }
            }
        }
    };
}

mod cases;
pub mod v1;

use std::collections::BTreeMap;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::evidence::{Confound, Ending, Host, Purpose, Source};
use crate::report::{Report, Trial};
use crate::{
    Approval, Cause, Drill, ExposureKind, Group, LabKind, Outcome, Promise, Reason, Route, Side,
    State, Verdict, Via,
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// `Into`, but through options, boxes and lists.
trait Convert<T> {
    fn convert(self) -> T;
}

macro_rules! conversions {
    ($(<$($generic:ident)?> $from:ty => $to:ty: |$value:ident| $body:expr;)+) => {$(
        impl$(<$generic: Convert<B>, B>)? Convert<$to> for $from {
            fn convert(self) -> $to {
                let $value = self;
                $body
            }
        }
    )+};
    ($($same:ty),+) => { conversions!($(<> $same => $same: |same| same;)+); };
}

conversions! {
    <A> Option<A> => Option<B>: |option| option.map(A::convert);
    <A> Box<A> => Box<B>: |boxed| Box::new(A::convert(*boxed));
    <A> Vec<A> => Vec<B>: |list| list.into_iter().map(A::convert).collect();
    <> Source => String: |source| source.to_string();
    <> String => Source: |name| Source::Named(name);
}
conversions!(bool, i32, u32, u64, usize, String, BTreeMap<String, String>);
conversions!(Approval, Cause, Confound, Drill, Ending, Group, LabKind, Outcome, Promise, Purpose);
conversions!(ExposureKind, Reason, Route, Side, State, Verdict, Via);

/// A trial at a time, so that a fleet's results are never in memory twice.
impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut report = serializer.serialize_struct("Report", 4)?;
        report.serialize_field("schema", &v1::VERSION)?;
        report.serialize_field("sandtrial", &self.sandtrial)?;
        report.serialize_field("verdict", &self.verdict)?;
        report.serialize_field("trials", &self.trials)?;
        report.end()
    }
}

impl Serialize for Trial {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        v1::Trial::serialize(&self.clone().convert(), serializer)
    }
}

impl Serialize for Host {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        v1::Host::serialize(&self.clone().convert(), serializer)
    }
}
