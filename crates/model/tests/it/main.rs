mod code;
mod rows;
mod scheduler;
mod stacks;
mod tasks;
