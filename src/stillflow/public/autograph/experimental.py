from stillflow.api.unconverted import do_not_convert
