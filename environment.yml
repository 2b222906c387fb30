# conda env create -f environment.yml && conda activate zslkit
name: zslkit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - h5py>=3.10
  - ipykernel>=6.29
  - jinja2>=3.1
  - joblib>=1.4
  - jupyter_client>=8
  - jupyterlab>=4
  - matplotlib-base>=3.8
  - nbformat>=5.9
  - numpy>=1.26
  - openpyxl>=3.1
  - opentsne>=1.0.2
  - optuna>=4
  - pandas>=2.2
  - papermill>=2.6
  - pillow>=10.1
  - pooch>=1.8
  - psutil>=5.9
  - pydantic>=2.7
  - pytorch>=2.11
  - pyyaml>=6
  - safetensors>=0.4.3
  - scikit-learn>=1.6
  - scipy>=1.12
  - seaborn-base>=0.13
  - threadpoolctl>=3.1
  - tqdm>=4.66
  - transformers>=5
  - typer>=0.16
  - pip
  - pip:
      - -e .
