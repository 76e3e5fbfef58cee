//! `drover mcp`, driven with raw JSON-RPC, and with the official SDK's client.

mod agent;
pub mod client;
mod review;
mod run;
mod sdk;
mod wire;
