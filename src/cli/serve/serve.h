// `beamheap --serve`, which the package in beam/ opens as a port, runs commands as its children.
//
// Yama keeps one grant for each node, and it covers the children of the program that it names. So
// one parent lets a recorder and a question read the node side by side. It also ends its children
// when the port closes, which the VM would not do.
#pragma once

// Returns the exit status, once its input and all its children have ended.
int bh_serve(const char *program);
