<?xml version="1.0" encoding="UTF-8"?>
<gresources>
  <gresource prefix="/demo">
    <file>ripple.cu</file>
  </gresource>
</gresources>
