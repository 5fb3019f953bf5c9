kernel_texts = import('gnome').compile_resources('texts', 'texts.xml', c_name: 'cudaring')
