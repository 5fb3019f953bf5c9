executable('read-frames', 'read-frames.c', dependencies: cudaring_dep)
