//! A timeline's packets as a pcapng file, with an interface for each node that receives.

use std::cell::RefCell;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use elsewhen_project::Project;
use elsewhen_world::{NodeId, Simulation};
use pcap_file::DataLink;
use pcap_file::pcapng::PcapNgWriter;
use pcap_file::pcapng::blocks::enhanced_packet::EnhancedPacketBlock;
use pcap_file::pcapng::blocks::interface_description::{
    InterfaceDescriptionBlock, InterfaceDescriptionOption, InterfaceTsResolution,
};

use crate::error::Error;

/// It keeps its first error, so that the replay still runs to its verdict.
type Writer = Result<PcapNgWriter<BufWriter<File>>, Box<dyn std::error::Error>>;

pub struct Capture {
    path: PathBuf,
    writer: Rc<RefCell<Writer>>,
}

impl Capture {
    pub fn begin(
        path: &Path,
        project: &Project,
        simulation: &mut Simulation,
    ) -> Result<Self, Error> {
        let capture =
            Self { path: path.into(), writer: Rc::new(RefCell::new(create(path, project))) };
        capture.flush()?;
        let shared = capture.writer.clone();
        simulation.kernel().set_tap(move |time_ns, NodeId(node), packet| {
            let block = EnhancedPacketBlock {
                interface_id: node as u32,
                timestamp: Duration::from_nanos(time_ns),
                original_len: packet.len() as u32,
                data: packet.into(),
                options: Vec::new(),
            };
            let writer = &mut *shared.borrow_mut();
            if let Ok(Err(cause)) = writer.as_mut().map(|writer| writer.write_pcapng_block(block)) {
                *writer = Err(cause.into());
            }
        });
        Ok(capture)
    }

    pub fn flush(&self) -> Result<(), Error> {
        let flushed = match &mut *self.writer.borrow_mut() {
            Ok(writer) => writer.get_mut().flush().map_err(|cause| cause.to_string()),
            Err(cause) => Err(cause.to_string()),
        };
        flushed.map_err(|cause| Error::Input(format!("--pcap {}: {cause}", self.path.display())))
    }
}

fn create(path: &Path, project: &Project) -> Writer {
    let mut writer = PcapNgWriter::new(BufWriter::new(File::create(path)?))?;
    for service in &project.services {
        let options = vec![
            InterfaceDescriptionOption::IfName((*service.name).into()),
            InterfaceDescriptionOption::IfTsResol(InterfaceTsResolution::NANO),
        ];
        writer.write_pcapng_block(InterfaceDescriptionBlock {
            linktype: DataLink::RAW,
            snaplen: 0,
            options,
        })?;
    }
    Ok(writer)
}
