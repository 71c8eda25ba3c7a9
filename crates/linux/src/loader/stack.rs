//! The stack that a new program finds: arguments, environment and auxiliary vector.

use crate::base::stop::*;
use crate::memory::space::AddressSpace;

pub struct StackBuilder<'a> {
    space: &'a mut AddressSpace,
    top: u64,
}

impl<'a> StackBuilder<'a> {
    pub fn new(space: &'a mut AddressSpace) -> Self {
        Self { top: space.layout.stack_top - 8, space }
    }

    pub fn push(&mut self, bytes: &[u8]) -> Outcome {
        self.top -= bytes.len() as u64;
        self.space.memory.write(self.top, bytes).map_err(|_| E2BIG)?;
        Ok(self.top)
    }

    pub fn push_string(&mut self, text: &[u8]) -> Outcome {
        self.push(&[text, &[0]].concat())
    }

    /// Returns their addresses, and a null after them.
    fn push_strings(&mut self, strings: &[Vec<u8>]) -> Outcome<Vec<u64>> {
        let mut addresses = vec![0];
        for text in strings.iter().rev() {
            addresses.push(self.push_string(text)?);
        }
        addresses.reverse();
        Ok(addresses)
    }

    /// Returns the first stack pointer. Programs that set their title rely on the environment
    /// coming right after the arguments.
    pub fn finish(
        mut self,
        arguments: &[Vec<u8>],
        environment: &[Vec<u8>],
        auxiliary: &[(u64, u64)],
    ) -> Outcome {
        let end = self.top;
        let environment_addresses = self.push_strings(environment)?;
        self.space.environment = self.top..end;
        let argument_addresses = self.push_strings(arguments)?;
        self.space.arguments = self.top..self.space.environment.start;

        let mut words = vec![arguments.len() as u64];
        words.extend(argument_addresses);
        words.extend(environment_addresses);
        let first_auxiliary = words.len();
        words.extend(auxiliary.iter().flat_map(|&(key, value)| [key, value]));
        words.extend([libc::AT_NULL, 0]);
        self.space.auxiliary = bytemuck::cast_slice(&words[first_auxiliary..]).into();
        let bytes: &[u8] = bytemuck::cast_slice(&words);
        self.top -= (self.top - bytes.len() as u64) % 16;
        self.push(bytes)
    }
}
