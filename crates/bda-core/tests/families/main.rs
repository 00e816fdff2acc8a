//! Every family against one kit of laws, and then against what is peculiar to it.

mod accuracy;
mod cases;
mod degenerate;
mod kit;
mod table;
