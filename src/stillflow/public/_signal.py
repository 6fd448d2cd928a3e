from stillflow.api.signal.transforms import fft, fft2d, fft3d, ifft, ifft2d, ifft3d
