//! What travels beside a message's bytes.

use std::any::Any;
use std::fmt;
use std::rc::Rc;

/// One `cmsghdr` and its data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Control {
    pub level: i32,
    pub kind: i32,
    pub data: Vec<u8>,
}

/// Something of the kernel's, such as open files, that a Unix socket carries without looking.
#[derive(Clone)]
pub struct Parcel(pub Rc<dyn Any>);

impl fmt::Debug for Parcel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Parcel")
    }
}

impl PartialEq for Parcel {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Parcel {}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ancillary {
    pub controls: Vec<Control>,
    pub parcel: Option<Parcel>,
}
